package testkafka

import (
	"context"
	"errors"
	"io"
	"net"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"github.com/twmb/franz-go/pkg/kgo"
)

const (
	// chunkBytes is the most that is read from a socket at once.
	chunkBytes = 128 << 10
	// chunksInFlight bounds each direction of a connection, as a TCP window does.
	chunksInFlight = 512
	// turn is how long one connection uses a limited link before the next may.
	turn = 4 * time.Millisecond
)

// A Link is a simulated network between clients and brokers, with a delay, a
// bandwidth and counters. It runs inside the client's process, and does not
// support TLS. Its methods are safe for concurrent use.
type Link struct {
	// Dial reaches the brokers. Set it before the link is used; nil opens sockets.
	Dial DialFunc

	ctx context.Context // ends at the test's cleanup

	roundTrip, rate    atomic.Int64
	received, requests atomic.Int64

	mu        sync.Mutex
	busyUntil time.Time      // when the last turn that was handed out ends
	running   sync.WaitGroup // one for each connection; grows only under mu, before ctx ends
}

// NewLink returns a link with no delay and no limit. Its connections close when the test ends.
func NewLink(tb testing.TB) *Link {
	// Not the test's context, so that a client can still leave its group in a cleanup.
	ctx, cancel := context.WithCancel(context.Background())
	l := &Link{ctx: ctx}
	tb.Cleanup(func() {
		l.mu.Lock()
		cancel()
		l.mu.Unlock()
		l.running.Wait()
	})
	return l
}

// SetRoundTrip delays the bytes sent from now on by half of d in each direction.
// Making a connection takes all of d.
func (l *Link) SetRoundTrip(d time.Duration) { l.roundTrip.Store(int64(d)) }

// SetRate limits what brokers send, over all connections together. Connections
// take short turns, so a heartbeat does not wait for a large fetch. Zero is unlimited.
func (l *Link) SetRate(bytesPerSecond int) { l.rate.Store(int64(bytesPerSecond)) }

// Opt returns the option that makes a client connect through the link.
func (l *Link) Opt() kgo.Opt { return kgo.Dialer(l.dial) }

// Received returns how many bytes from brokers have crossed the link.
func (l *Link) Received() int64 { return l.received.Load() }

// Requests returns how many Kafka requests clients have sent.
func (l *Link) Requests() int64 { return l.requests.Load() }

func (l *Link) dial(ctx context.Context, network, addr string) (net.Conn, error) {
	if err := sleepUntil(ctx, time.Now().Add(time.Duration(l.roundTrip.Load()))); err != nil {
		return nil, err
	}
	dial := l.Dial
	if dial == nil {
		dial = (&net.Dialer{Timeout: 10 * time.Second}).DialContext
	}
	broker, err := dial(ctx, network, addr)
	if err != nil {
		return nil, err
	}
	l.mu.Lock()
	defer l.mu.Unlock()
	if l.ctx.Err() != nil {
		_ = broker.Close()
		return nil, net.ErrClosed
	}
	// A pipe has deadlines, and costs one copy where a second socket would cost two.
	client, relay := net.Pipe()
	l.running.Go(func() { l.serve(relay, broker) })
	return &linkConn{Conn: client, socket: broker}, nil
}

// serve relays between a client and a broker until either closes, or the test ends.
func (l *Link) serve(client, broker net.Conn) {
	stop := context.AfterFunc(l.ctx, func() { _, _ = client.Close(), broker.Close() })
	defer stop()
	var directions sync.WaitGroup
	var frames frameCounter
	directions.Go(func() {
		l.carry(client, broker, func(data []byte) error {
			l.requests.Add(frames.count(data))
			_, err := broker.Write(data)
			return err
		})
	})
	l.carry(broker, client, func(data []byte) error { return l.throttle(client, data) })
	directions.Wait()
}

// chunk is data on its way.
type chunk struct {
	buffer *[chunkBytes]byte
	size   int
	due    time.Time
}

var chunkBuffers = sync.Pool{New: func() any { return new([chunkBytes]byte) }}

// carry passes what it reads from src to deliver, half a round trip later. When
// src has ended or deliver fails it closes dst, which ends the other direction too.
func (l *Link) carry(src io.Reader, dst io.Closer, deliver func([]byte) error) {
	inFlight := make(chan chunk, chunksInFlight)
	go func() {
		defer close(inFlight)
		for {
			buffer := chunkBuffers.Get().(*[chunkBytes]byte)
			n, err := src.Read(buffer[:])
			if n > 0 {
				inFlight <- chunk{buffer, n, time.Now().Add(time.Duration(l.roundTrip.Load()) / 2)}
			}
			if err != nil {
				return
			}
		}
	}()
	for c := range inFlight {
		if sleepUntil(l.ctx, c.due) != nil || deliver(c.buffer[:c.size]) != nil {
			break
		}
		chunkBuffers.Put(c.buffer)
	}
	_ = dst.Close()
	for c := range inFlight {
		chunkBuffers.Put(c.buffer)
	}
}

// throttle writes data to a client at the link's rate.
func (l *Link) throttle(client io.Writer, data []byte) error {
	for len(data) > 0 {
		n, due := l.takeTurn(len(data))
		if err := sleepUntil(l.ctx, due); err != nil {
			return err
		}
		l.received.Add(int64(n))
		if _, err := client.Write(data[:n]); err != nil {
			return err
		}
		data = data[n:]
	}
	return nil
}

// takeTurn books the link for up to size bytes. It returns how many fit in the
// turn, and when they will have crossed.
func (l *Link) takeTurn(size int) (int, time.Time) {
	rate := l.rate.Load()
	if rate <= 0 {
		return size, time.Time{}
	}
	n := min(int64(size), max(1, rate/int64(time.Second/turn)))
	l.mu.Lock()
	defer l.mu.Unlock()
	// A turn may start a little in the past, or every late wake-up would lower the rate.
	if earliest := time.Now().Add(-4 * turn); l.busyUntil.Before(earliest) {
		l.busyUntil = earliest
	}
	l.busyUntil = l.busyUntil.Add(time.Duration(n * int64(time.Second) / rate))
	return int(n), l.busyUntil
}

func sleepUntil(ctx context.Context, t time.Time) error {
	wait := time.Until(t)
	if wait <= 0 {
		return nil
	}
	select {
	case <-time.After(wait):
		return nil
	case <-ctx.Done():
		return ctx.Err()
	}
}

// frameCounter finds the frames in a stream. Each is a 4-byte length, then a body.
type frameCounter struct {
	prefixBytes int // how much of the current length has been seen
	left        int // the length so far, and then what remains of the body
}

// count takes the stream's next bytes, and returns how many frames end in them.
func (f *frameCounter) count(data []byte) (frames int64) {
	for len(data) > 0 {
		n := 1
		if f.prefixBytes < 4 {
			f.prefixBytes, f.left = f.prefixBytes+1, f.left<<8|int(data[0])
		} else {
			n = min(f.left, len(data))
			f.left -= n
		}
		if f.prefixBytes == 4 && f.left == 0 {
			f.prefixBytes = 0
			frames++
		}
		data = data[n:]
	}
	return frames
}

// linkConn is the client's end of a pipe, with a socket's addresses and errors.
type linkConn struct {
	net.Conn
	socket net.Conn
}

func (c *linkConn) LocalAddr() net.Addr  { return c.socket.LocalAddr() }
func (c *linkConn) RemoteAddr() net.Addr { return c.socket.RemoteAddr() }

func (c *linkConn) Read(p []byte) (int, error)  { return asSocketError(c.Conn.Read(p)) }
func (c *linkConn) Write(p []byte) (int, error) { return asSocketError(c.Conn.Write(p)) }

// asSocketError turns a closed pipe into a closed socket, which franz-go knows to retry.
func asSocketError(n int, err error) (int, error) {
	if errors.Is(err, io.ErrClosedPipe) {
		err = net.ErrClosed
	}
	return n, err
}
