package palate

import (
	"crypto/rand"

	"google.golang.org/protobuf/proto"
	"google.golang.org/protobuf/types/known/timestamppb"

	palatev1 "palate.invalid/palate/v1"
)

// Stamp returns a copy whose events all have an id and a time, and so count once however often it
// is sent. RecordEvents does this for its own retries; call Stamp before retries of yours.
func Stamp(request *palatev1.RecordEventsRequest) *palatev1.RecordEventsRequest {
	request = proto.CloneOf(request)
	now := timestamppb.Now()
	for _, event := range request.GetEvents() {
		if event.EventId == "" {
			event.EventId = rand.Text()
		}
		if event.EventTime == nil {
			event.EventTime = now
		}
	}
	return request
}

func stamped(request any) any {
	if events, ok := request.(*palatev1.RecordEventsRequest); ok {
		return Stamp(events)
	}
	return request
}
