// Package palate is the Go client for Palate, a feed-ranking server.
package palate

import (
	"cmp"
	"crypto/tls"
	"fmt"
	"time"

	"google.golang.org/grpc"

	palatev1 "palate.invalid/palate/v1"
)

// Options are a Client's settings. The zero value suits a server on loopback.
type Options struct {
	// Key is an API key, as `palate key add` printed it.
	Key string
	// TLS secures the connections; see LoadTLS. Nil: plain text.
	TLS *tls.Config
	// KeyWithoutTLS lets Key go in plain text beyond loopback, on a network that you trust.
	KeyWithoutTLS bool
	// Timeout bounds a call with its retries, unless its context has a deadline. 0: 10 seconds.
	Timeout time.Duration
	// Connections are used in turn, and each lands on one of the server's workers. 0: 4.
	Connections int
	// DialOptions override the client's own.
	DialOptions []grpc.DialOption
}

// Client has every call of the three services. Make one, and share it between goroutines.
// Calls fail with gRPC status errors.
type Client struct {
	palatev1.FeedServiceClient
	palatev1.DataServiceClient
	palatev1.AdminServiceClient
	pool *pool
}

// NewClient makes a client for an address such as "127.0.0.1:50051". It connects when first used.
func NewClient(address string, options Options) (*Client, error) {
	options.Connections = cmp.Or(options.Connections, 4)
	options.Timeout = cmp.Or(options.Timeout, 10*time.Second)
	if options.Connections < 0 {
		return nil, fmt.Errorf("palate: Connections is %d; give 1 or more", options.Connections)
	}
	pool, err := newPool(address, options)
	if err != nil {
		return nil, err
	}
	return &Client{
		FeedServiceClient:  palatev1.NewFeedServiceClient(pool),
		DataServiceClient:  palatev1.NewDataServiceClient(pool),
		AdminServiceClient: palatev1.NewAdminServiceClient(pool),
		pool:               pool,
	}, nil
}

// Conn is for the stubs of other services, such as health.
func (c *Client) Conn() grpc.ClientConnInterface {
	return c.pool
}

// Close ends the connections, and cancels the calls on them.
func (c *Client) Close() error {
	return c.pool.close()
}
