"""A server with its metrics on, and its log in a file."""

import http.client

from prometheus_client.parser import text_string_to_metric_families

from tests.server import Server


class Watched(Server):
    def __init__(self, data, settings="", workers=1):
        """`settings` start inside [server]."""
        data.mkdir(exist_ok=True)
        (data / "palate.toml").write_text(f'[server]\nmetrics = "127.0.0.1:0"\n{settings}')
        super().__init__(data, workers, log=data.with_suffix(".log"))

    def get(self, path="/metrics", key=None, tls=None):
        address = self.entries("metrics")[-1]
        connection = (
            http.client.HTTPSConnection(address, timeout=60, context=tls)
            if tls
            else http.client.HTTPConnection(address, timeout=60)
        )
        try:
            connection.request(
                "GET", path, headers={"Authorization": f"Bearer {key}"} if key else {}
            )
            response = connection.getresponse()
            return response.status, response.read().decode()
        finally:
            connection.close()

    def metrics(self):
        """A function that sums the samples with a name and some labels."""
        families = text_string_to_metric_families(self.get()[1])
        samples = [sample for family in families for sample in family.samples]
        return lambda name, **labels: sum(
            sample.value
            for sample in samples
            if sample.name == f"palate_{name}" and labels.items() <= sample.labels.items()
        )

    def metric(self, name, **labels):
        return self.metrics()(name, **labels)
