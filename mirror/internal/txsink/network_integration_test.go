//go:build integration

package txsink_test

import (
	"bytes"
	"context"
	"errors"
	"net"
	"sync"
	"sync/atomic"
)

// network carries a sink's connections to the test's server, and breaks them on demand.
type network struct {
	// cutBefore and cutAfter break the connection of the next COMMIT: before the server gets that, or before its answer arrives.
	cutBefore, cutAfter atomic.Bool

	mu    sync.Mutex
	down  bool
	conns []net.Conn
}

var errCut = &net.OpError{Op: "write", Net: "tcp", Err: errors.New("the test cut the connection")}

func (n *network) dial(ctx context.Context, kind, address string) (net.Conn, error) {
	n.mu.Lock()
	defer n.mu.Unlock()
	if n.down {
		return nil, errCut
	}
	conn, err := new(net.Dialer).DialContext(ctx, kind, address)
	if err != nil {
		return nil, err
	}
	n.conns = append(n.conns, conn)
	return cuttable{conn, n}, nil
}

func (n *network) outage(on bool) {
	n.mu.Lock()
	defer n.mu.Unlock()
	if n.down = on; on {
		for _, conn := range n.conns {
			_ = conn.Close()
		}
		n.conns = nil
	}
}

type cuttable struct {
	net.Conn
	network *network
}

func (c cuttable) Write(message []byte) (int, error) {
	isCommit := bytes.HasSuffix(message, []byte("COMMIT")) || bytes.HasSuffix(message, []byte("commit\x00"))
	if isCommit && c.network.cutBefore.Swap(false) {
		return 0, errors.Join(errCut, c.Close())
	}
	n, err := c.Conn.Write(message)
	if err == nil && isCommit && c.network.cutAfter.Swap(false) {
		_, err = c.Read(make([]byte, 1))
		return n, errors.Join(err, c.Close())
	}
	return n, err
}
