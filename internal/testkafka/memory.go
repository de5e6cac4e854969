package testkafka

import (
	"context"
	"fmt"
	"net"

	"github.com/twmb/franz-go/pkg/kfake"
)

// DialFunc opens a connection to a broker.
type DialFunc = func(ctx context.Context, network, address string) (net.Conn, error)

// memoryNetwork connects clients to one in-process cluster through pipes. Unlike a
// socket, a pipe lets the clock of testing/synctest advance while it is waited on.
type memoryNetwork struct {
	pipes     kfake.VirtualNetwork
	listeners int
}

// listen numbers the ports itself, since kfake asks for any that is free.
func (n *memoryNetwork) listen(network, _ string) (net.Listener, error) {
	n.listeners++
	return n.pipes.Listen(network, fmt.Sprint("localhost:", n.listeners))
}

func (n *memoryNetwork) dial(ctx context.Context, network, address string) (net.Conn, error) {
	pipe, err := n.pipes.DialContext(ctx, network, address)
	if err != nil {
		return nil, &net.OpError{Op: "dial", Net: network, Err: err}
	}
	return &linkConn{Conn: pipe, socket: pipe}, nil
}
