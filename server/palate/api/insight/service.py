"""InsightService. What reads much, or decodes a user's file, is left to an aide."""

from functools import lru_cache

from palate.api.insight.aide import Aide, AideStoppedError
from palate.api.insight.figures import bandit_history, figures_message
from palate.api.insight.preview import explained_preview, previewed
from palate.api.insight.reports import Reports
from palate.api.transport import Call
from palate.errors import InputError, NotFoundError
from palate.feed.serving import Feeds
from palate.ingest.rules import MAX_ID_BYTES, check_size, quoted
from palate.storage.experiments import all_experiments
from palate.v1 import insight_pb2 as api

_MOST_THUMBNAILS = 50
_KEPT_THUMBNAILS = 512
_ERRAND_CPU_SECONDS = 30
_FILES_QUERY = "SELECT kind, digest FROM item_media WHERE item_id = ? ORDER BY kind"


class InsightService:
    def __init__(self, feeds: Feeds) -> None:
        self._feeds, self._data = feeds, feeds.live.data
        self._aide, self._reports = Aide(self._data, _ERRAND_CPU_SECONDS), Reports(self._data)
        self._thumbnail = lru_cache(_KEPT_THUMBNAILS)(self._new_thumbnail)

    def PreviewFeed(self, request: api.PreviewFeedRequest, call: Call) -> api.PreviewFeedResponse:
        return previewed(self._feeds, request.preview)

    def ExplainPreview(
        self, request: api.ExplainPreviewRequest, call: Call
    ) -> api.ExplainPreviewResponse:
        return explained_preview(self._feeds, request.preview, request.item_id)

    def ListActiveUsers(self, request: api.ListActiveUsersRequest, call: Call) -> bytes:
        return self._aide.ask("users", check_size(request.query, "query", MAX_ID_BYTES))

    def SearchItems(self, request: api.SearchItemsRequest, call: Call) -> bytes:
        return self._aide.ask("items", check_size(request.query, "query", MAX_ID_BYTES))

    def GetThumbnails(
        self, request: api.GetThumbnailsRequest, call: Call
    ) -> api.GetThumbnailsResponse:
        if (count := len(request.item_ids)) > _MOST_THUMBNAILS:
            raise InputError(f"item_ids has {count:,} entries; send at most {_MOST_THUMBNAILS}")
        response, index = api.GetThumbnailsResponse(), self._feeds.store.media_index()
        for item_id in dict.fromkeys(request.item_ids):
            for kind, digest in index.sql.execute(_FILES_QUERY, (item_id,)).fetchall():
                if not call.cancelled and (jpeg := self._thumbnail(kind, digest)):
                    response.thumbnails.add(item_id=item_id, jpeg=jpeg)
                    break
        return response

    def GetFigures(self, request: api.GetFiguresRequest, call: Call) -> api.GetFiguresResponse:
        return figures_message(self._data)

    def GetBanditHistory(
        self, request: api.GetBanditHistoryRequest, call: Call
    ) -> api.GetBanditHistoryResponse:
        return bandit_history(self._feeds.live, _hours(request.hours, 1, 24))

    def GetExposure(self, request: api.GetExposureRequest, call: Call) -> bytes:
        report, freshness = self._reports.latest("exposure", _hours(request.hours, 24, 720))
        return report + api.GetExposureResponse(freshness=freshness).SerializeToString()

    def ListExperiments(
        self, request: api.ListExperimentsRequest, call: Call
    ) -> api.ListExperimentsResponse:
        response = api.ListExperimentsResponse()
        for one in reversed(all_experiments(self._data)):
            arms = [api.ExperimentArm(name=arm.name, share=arm.share) for arm in one.arms]
            entry = response.experiments.add(
                name=one.name, feed=one.feed, arms=arms, promoted=one.promoted
            )
            entry.start_time.FromMicroseconds(one.started)
            if one.stopped:
                entry.stop_time.FromMicroseconds(one.stopped)
        return response

    def GetExperimentReport(self, request: api.GetExperimentReportRequest, call: Call) -> bytes:
        known = {one.name: one for one in all_experiments(self._data)}
        if not (experiment := known.get(request.name or next(reversed(known), ""))):
            raise NotFoundError(f"name: there is no experiment {quoted(request.name)}")
        report, freshness = self._reports.latest("experiment", experiment.name, version=experiment)
        return report + api.GetExperimentReportResponse(freshness=freshness).SerializeToString()

    def _new_thumbnail(self, kind: object, digest: object) -> bytes:
        try:
            return self._aide.ask("thumbnail", kind, digest)
        except (InputError, AideStoppedError):
            return b""


def _hours(given: int, default: int, most: int) -> int:
    if not 0 <= given <= most:
        raise InputError(f"hours is {given:,}; it must be from 1 to {most}")
    return given or default
