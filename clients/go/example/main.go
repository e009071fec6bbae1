// Adds three films, scrolls a feed and likes its first item. The settings come from the environment.
package main

import (
	"cmp"
	"context"
	"fmt"
	"log"
	"os"

	"palate.invalid/palate"
	palatev1 "palate.invalid/palate/v1"
)

func main() {
	if err := run(context.Background()); err != nil {
		log.Fatal(err)
	}
}

func connect() (client *palate.Client, err error) {
	options := palate.Options{Key: os.Getenv("PALATE_KEY")}
	if ca := os.Getenv("PALATE_CA"); ca != "" {
		options.TLS, err = palate.LoadTLS(ca, os.Getenv("PALATE_CERTIFICATE"), os.Getenv("PALATE_PRIVATE_KEY"))
		if err != nil {
			return nil, err
		}
	}
	return palate.NewClient(cmp.Or(os.Getenv("PALATE_ADDRESS"), "127.0.0.1:50051"), options)
}

func run(ctx context.Context) error {
	client, err := connect()
	if err != nil {
		return err
	}
	defer client.Close()

	var films []*palatev1.Item
	for _, title := range []string{"Alien", "Dune", "Solaris"} {
		films = append(films, &palatev1.Item{ItemId: title, Title: title, Categories: []string{"example"}})
	}
	if _, err := client.UpsertItems(ctx, &palatev1.UpsertItemsRequest{Items: films}); err != nil {
		return err
	}

	request := &palatev1.GetFeedRequest{
		UserId:   "go-example",
		PageSize: 2,
		Explain:  true,
		Filter: &palatev1.Filter{
			Kind: &palatev1.Filter_Category{Category: &palatev1.Condition{OneOf: []string{"example"}}},
		},
	}
	action := "like"
	for item, err := range client.Items(ctx, request) {
		if err != nil {
			return err
		}
		fmt.Printf("%s: %s\n", item.Title, item.Reason.GetText())
		event := &palatev1.Event{UserId: request.UserId, ItemId: item.ItemId, Action: action, FeedId: item.FeedId}
		if _, err := client.RecordEvents(ctx, &palatev1.RecordEventsRequest{Events: []*palatev1.Event{event}}); err != nil {
			return err
		}
		action = "impression"
	}
	return nil
}
