"""The back end for many machines: Kafka, Valkey and a shared folder."""
