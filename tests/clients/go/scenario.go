// The scenario that test_languages.py checks.
package main

import (
	"context"
	"fmt"
	"os"
	"slices"
	"strings"
	"time"

	"google.golang.org/genproto/googleapis/rpc/code"
	"google.golang.org/grpc/status"

	"palate.invalid/palate"
	palatev1 "palate.invalid/palate/v1"
)

const patience = 200 * time.Second

var (
	ctx                         = context.Background()
	name, address, key          = os.Getenv("NAME"), os.Getenv("PALATE_ADDRESS"), os.Getenv("PALATE_KEY")
	ca, certificate, privateKey = os.Getenv("PALATE_CA"), os.Getenv("PALATE_CERTIFICATE"), os.Getenv("PALATE_PRIVATE_KEY")
	mutual, oneWay              = must(palate.LoadTLS(ca, certificate, privateKey)), must(palate.LoadTLS(ca, "", ""))
)

func main() {
	connected(address, palate.Options{Key: key + "\n", TLS: mutual, Timeout: patience, Connections: 32}, feeds)
	strangers()
	relay := os.Getenv("PALATE_FAULTS")
	connected(relay, palate.Options{TLS: oneWay}, func(client *palate.Client) { must(client.GetFeed(ctx, feedOf("default"))) })
	connected(relay, palate.Options{TLS: oneWay, Timeout: patience, Connections: 1}, faults)
}

func feeds(client *palate.Client) {
	shelf := &palatev1.UpsertItemsRequest{}
	for n := range 7 {
		shelf.Items = append(shelf.Items, &palatev1.Item{ItemId: fmt.Sprint(name, "-", n), Categories: []string{name}})
	}
	must(client.UpsertItems(ctx, shelf))
	filter := &palatev1.Filter{Kind: &palatev1.Filter_Category{Category: &palatev1.Condition{Equals: &name}}}
	request := &palatev1.GetFeedRequest{UserId: name, PageSize: 3, Filter: filter}
	first := true
	for page, err := range client.Pages(ctx, request) {
		fmt.Print("page ", must(page, err).FeedId)
		for _, item := range page.Items {
			fmt.Print(" ", item.ItemId)
		}
		fmt.Println()
		if first {
			like := events(&palatev1.Event{UserId: name, ItemId: page.Items[0].ItemId, Action: "like", FeedId: page.FeedId})
			fmt.Println("recorded", must(client.RecordEvents(ctx, like)).Recorded)
		}
		first = false
	}
	for item, err := range client.Items(ctx, request) {
		fmt.Println("item", must(item, err).FeedId, item.ItemId)
	}
	page, err := client.GetFeed(ctx, &palatev1.GetFeedRequest{PageSize: 501})
	fmt.Println("refused", codeOf(page, err), status.Convert(err).Message())
	for label, request := range map[string]*palatev1.RecordEventsRequest{"unstamped": clicks("twice"), "stamped": palate.Stamp(clicks("twice"))} {
		for range 2 {
			fmt.Println(label, must(client.RecordEvents(ctx, request)).Recorded)
		}
	}
	for range 64 {
		fmt.Println("worker", must(client.GetStatus(ctx, &palatev1.GetStatusRequest{})).WorkerPid)
	}
}

func strangers() {
	for label, options := range map[string]palate.Options{
		"no-key":            {TLS: mutual},
		"no-certificate":    {Key: key, TLS: oneWay},
		"unknown-authority": {Key: key, TLS: must(palate.LoadTLS("", certificate, privateKey))},
	} {
		options.Timeout = patience
		connected(address, options, func(client *palate.Client) { fmt.Println(label, codeOf(client.GetFeed(ctx, feedOf("")))) })
	}
	_, err := palate.NewClient(address, palate.Options{Key: "secret\nwords"})
	fmt.Println("bad-key", err)
	beyond := strings.Replace(address, "127.0.0.1", "0.0.0.0", 1)
	must(palate.NewClient(address, palate.Options{Key: key})).Close()
	must(palate.NewClient(beyond, palate.Options{Key: key, KeyWithoutTLS: true})).Close()
	_, err = palate.NewClient(beyond, palate.Options{Key: key})
	fmt.Println("plain-key", err)
}

func faults(client *palate.Client) {
	must(client.GetFeed(ctx, feedOf("client")))
	long, cancel := context.WithTimeout(ctx, 2*patience)
	defer cancel()
	must(client.GetFeed(long, feedOf("call")))
	for range client.Items(ctx, &palatev1.GetFeedRequest{UserId: "lazy", PageSize: 1}) {
		break
	}
	for item, err := range client.Items(ctx, &palatev1.GetFeedRequest{UserId: "refused", PageSize: 501}) {
		fmt.Println("refused-scroll", codeOf(item, err))
	}
	reply := must(client.RecordEvents(ctx, clicks("lost")))
	fmt.Println("lost", reply.Recorded, reply.Repeats)
	large := &palatev1.GetFeedRequest{UserId: "large", ExcludeItemIds: slices.Repeat([]string{strings.Repeat("x", 500)}, 4000)}
	fmt.Println("large", codeOf(client.GetFeed(ctx, large)))
	fmt.Println("huge", codeOf(client.GetFeed(ctx, &palatev1.GetFeedRequest{UserId: "huge", Feed: strings.Repeat("x", 65<<20)})))
	for _, user := range []string{"shed", "down"} {
		fmt.Println(user, codeOf(client.GetFeed(ctx, feedOf(user))))
	}
	short, cancel := context.WithTimeout(ctx, 200*time.Millisecond)
	defer cancel()
	fmt.Println("stalled", codeOf(client.GetFeed(short, feedOf("stalled"))))
	for range 40 {
		fmt.Println("flood", codeOf(client.GetFeed(ctx, feedOf("flood"))))
	}
}

func connected(to string, options palate.Options, use func(*palate.Client)) {
	client := must(palate.NewClient(to, options))
	defer client.Close()
	use(client)
}

func feedOf(user string) *palatev1.GetFeedRequest {
	return &palatev1.GetFeedRequest{UserId: user}
}

func events(events ...*palatev1.Event) *palatev1.RecordEventsRequest {
	return &palatev1.RecordEventsRequest{Events: events}
}

func clicks(user string) *palatev1.RecordEventsRequest {
	return events(&palatev1.Event{UserId: user, ItemId: "unknown", Action: "click"})
}

func codeOf(_ any, err error) code.Code {
	return code.Code(status.Code(err))
}

func must[T any](value T, err error) T {
	if err != nil {
		panic(err)
	}
	return value
}
