package palate

import (
	"context"
	"iter"

	"google.golang.org/grpc"
	"google.golang.org/protobuf/proto"

	palatev1 "palate.invalid/palate/v1"
)

// Item is an item of a feed, with the feed id to send back with its events.
type Item struct {
	*palatev1.FeedItem
	FeedId string
}

// Pages yields the pages of one scroll, and fetches each only when it is asked for, so that it
// reflects the events before it. An error ends the scroll.
func (c *Client) Pages(ctx context.Context, request *palatev1.GetFeedRequest, opts ...grpc.CallOption) iter.Seq2[*palatev1.GetFeedResponse, error] {
	return func(yield func(*palatev1.GetFeedResponse, error) bool) {
		next := &palatev1.GetFeedRequest{}
		proto.Merge(next, request)
		for {
			page, err := c.GetFeed(ctx, next, opts...)
			next.PageToken = page.GetNextPageToken()
			if !yield(page, err) || next.PageToken == "" {
				return
			}
		}
	}
}

// Items yields the items of one scroll. An error ends it.
func (c *Client) Items(ctx context.Context, request *palatev1.GetFeedRequest, opts ...grpc.CallOption) iter.Seq2[Item, error] {
	return func(yield func(Item, error) bool) {
		for page, err := range c.Pages(ctx, request, opts...) {
			if err != nil {
				yield(Item{}, err)
				return
			}
			for _, item := range page.Items {
				if !yield(Item{item, page.FeedId}, nil) {
					return
				}
			}
		}
	}
}
