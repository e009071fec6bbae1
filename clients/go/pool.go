package palate

import (
	"context"
	_ "embed"
	"errors"
	"fmt"
	"sync/atomic"
	"time"

	"google.golang.org/grpc"
	"google.golang.org/grpc/backoff"
)

const maxMessageBytes = 64 << 20

//go:embed service_config.json
var serviceConfig string

// A pool uses its connections in turn, as one connection reaches only one of the server's workers.
type pool struct {
	connections []*grpc.ClientConn
	turn        atomic.Uint64
	timeout     time.Duration
}

func newPool(address string, options Options) (*pool, error) {
	security, err := securityOf(address, options)
	if err != nil {
		return nil, err
	}
	// By default, gRPC waits from one second to two minutes to reconnect, and so misses the retries.
	reconnect := backoff.DefaultConfig
	reconnect.BaseDelay, reconnect.MaxDelay = 100*time.Millisecond, time.Second
	dial := append(security,
		grpc.WithDefaultServiceConfig(serviceConfig),
		grpc.WithDisableServiceConfig(), // the one in DNS
		grpc.WithConnectParams(grpc.ConnectParams{Backoff: reconnect, MinConnectTimeout: 20 * time.Second}),
		grpc.WithDefaultCallOptions(
			grpc.MaxCallSendMsgSize(maxMessageBytes),
			grpc.MaxCallRecvMsgSize(maxMessageBytes),
			// By default, it does not retry a request above 256 KiB.
			grpc.MaxRetryRPCBufferSize(2*maxMessageBytes),
		),
	)
	dial = append(dial, options.DialOptions...)

	p := &pool{timeout: options.Timeout}
	for range options.Connections {
		connection, err := grpc.NewClient(address, dial...)
		if err != nil {
			return nil, errors.Join(fmt.Errorf("palate: %w", err), p.close())
		}
		p.connections = append(p.connections, connection)
	}
	return p, nil
}

func (p *pool) Invoke(ctx context.Context, method string, request, reply any, opts ...grpc.CallOption) error {
	if _, has := ctx.Deadline(); !has {
		var cancel context.CancelFunc
		ctx, cancel = context.WithTimeout(ctx, p.timeout)
		defer cancel()
	}
	return p.next().Invoke(ctx, method, stamped(request), reply, opts...)
}

func (p *pool) NewStream(ctx context.Context, desc *grpc.StreamDesc, method string, opts ...grpc.CallOption) (grpc.ClientStream, error) {
	return p.next().NewStream(ctx, desc, method, opts...)
}

func (p *pool) next() *grpc.ClientConn {
	return p.connections[p.turn.Add(1)%uint64(len(p.connections))]
}

func (p *pool) close() error {
	var errs []error
	for _, connection := range p.connections {
		errs = append(errs, connection.Close())
	}
	return errors.Join(errs...)
}
