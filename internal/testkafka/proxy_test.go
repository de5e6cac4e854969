package testkafka

import (
	"bytes"
	"crypto/rand"
	"errors"
	"io"
	"net"
	"os"
	"slices"
	"testing"
	"time"

	"github.com/twmb/franz-go/pkg/kgo"
	"go.uber.org/goleak"
)

// across returns both ends of a new connection through l.
func across(t *testing.T, l *Link) (client, server net.Conn) {
	t.Helper()
	listener, err := net.Listen("tcp", "127.0.0.1:0")
	succeed(t, err)
	defer func() { _ = listener.Close() }()
	client, err = l.dial(t.Context(), "tcp", listener.Addr().String())
	succeed(t, err)
	server, err = listener.Accept()
	succeed(t, err)
	t.Cleanup(func() { _ = server.Close() })
	succeed(t, errors.Join(client.SetDeadline(time.Now().Add(patience)), server.SetDeadline(time.Now().Add(patience))))
	return client, server
}

func succeed(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

// send writes data in the background, and then closes conn.
func send(conn net.Conn, data []byte) {
	go func() {
		_, _ = conn.Write(data) // the reader notices what is missing
		_ = conn.Close()
	}()
}

func receive(t *testing.T, conn net.Conn, want []byte) {
	t.Helper()
	if got, err := io.ReadAll(conn); err != nil || !bytes.Equal(got, want) {
		t.Fatalf("got %d bytes and %v, want the %d that were sent", len(got), err, len(want))
	}
}

func noise(size int) []byte {
	data := make([]byte, size)
	_, _ = rand.Read(data)
	return data
}

func TestLinkCarriesKafka(t *testing.T) {
	const roundTrip = 30 * time.Millisecond
	b, l := Fake(t, Options{}), NewLink(t)
	topic, value := CreateTopic(t, b, 1, nil), noise(3<<20)
	Produce(t, b, Records(topic, 0, value)...)
	client, err := newClient(append(b.ClientOpts(), l.Opt(), kgo.ConsumeTopics(topic))...)
	succeed(t, err)
	defer client.Close()
	if got := client.PollFetches(t.Context()).Records(); len(got) != 1 || !bytes.Equal(got[0].Value, value) {
		t.Fatal("the record did not arrive whole")
	}
	if got := l.Received(); got < 3<<20 || got > 4<<20 {
		t.Errorf("received %d bytes for a record of 3 MiB", got)
	}

	l.SetRoundTrip(roundTrip)
	start, before := time.Now(), l.Requests()
	succeed(t, client.Ping(t.Context()))
	if took, sent := time.Since(start), l.Requests()-before; took < roundTrip || sent < 1 {
		t.Errorf("a ping took %v and %d requests", took, sent)
	}
}

func TestLinkDeliversWhatPrecedesAClose(t *testing.T) {
	l, data := NewLink(t), noise(1<<20)
	l.SetRoundTrip(20 * time.Millisecond)
	client, server := across(t, l)
	send(client, data)
	receive(t, server, data)

	client, server = across(t, l)
	send(server, data)
	receive(t, client, data)
	if _, err := client.Write(data); !errors.Is(err, net.ErrClosed) {
		t.Errorf("a write after the server closed: got %v", err)
	}
	if got := l.Received(); got != int64(len(data)) {
		t.Errorf("received %d bytes, want %d", got, len(data))
	}
}

func TestLinkSharesItsRate(t *testing.T) {
	l, data := NewLink(t), noise(100_000)
	l.SetRate(1_000_000)
	var clients []net.Conn
	start := time.Now()
	for range 3 {
		client, server := across(t, l)
		send(server, data)
		clients = append(clients, client)
	}
	failures := make(chan error)
	for _, client := range clients {
		go func() {
			_, err := io.ReadFull(client, make([]byte, len(data)))
			failures <- err
		}()
	}
	succeed(t, errors.Join(<-failures, <-failures, <-failures))
	if took := time.Since(start); took < 250*time.Millisecond {
		t.Errorf("300 KB took %v at 1 MB/s", took)
	}
}

func TestLinkLetsASmallAnswerOvertake(t *testing.T) {
	l, large := NewLink(t), noise(3<<20)
	l.SetRate(1000) // the large answer would take most of an hour
	fetcher, server := across(t, l)
	send(server, large)
	_, err := io.ReadFull(fetcher, make([]byte, 1))
	succeed(t, err)
	rest := make(chan []byte, 1)
	go func() {
		data, _ := io.ReadAll(fetcher)
		rest <- data
	}()

	member, server := across(t, l)
	send(server, []byte("heartbeat"))
	receive(t, member, []byte("heartbeat"))

	l.SetRate(0)
	if !bytes.Equal(<-rest, large[1:]) {
		t.Error("the large answer did not arrive whole once the limit was lifted")
	}
}

func TestLinkHonoursDeadlines(t *testing.T) {
	l := NewLink(t)
	client, server := across(t, l)
	l.SetRoundTrip(time.Hour)
	send(server, []byte("late"))
	succeed(t, client.SetReadDeadline(time.Now().Add(20*time.Millisecond)))
	if _, err := client.Read(make([]byte, 1)); !errors.Is(err, os.ErrDeadlineExceeded) {
		t.Errorf("read: got %v", err)
	}
	succeed(t, client.SetWriteDeadline(time.Now().Add(-time.Second)))
	if _, err := client.Write([]byte("x")); !errors.Is(err, os.ErrDeadlineExceeded) {
		t.Errorf("write: got %v", err)
	}
}

func TestLinkLeavesNoGoroutine(t *testing.T) {
	defer goleak.VerifyNone(t, goleak.IgnoreCurrent())
	t.Run("with connections that are idle, unread and delayed", func(t *testing.T) {
		l := NewLink(t)
		across(t, l)
		unread, server := across(t, l)
		send(server, noise(1<<20))
		_, err := unread.Read(make([]byte, 1))
		succeed(t, err)
		delayed, _ := across(t, l)
		l.SetRoundTrip(time.Hour)
		_, err = delayed.Write([]byte("x"))
		succeed(t, err)
	})
}

func TestFrameCounter(t *testing.T) {
	stream := slices.Concat([]byte{0, 0, 1, 2}, make([]byte, 258), []byte{0, 0, 0, 0}, []byte{0, 0, 0, 1, 9}, []byte{0, 0, 0, 2, 9})
	for size := 1; size <= len(stream); size++ {
		var f frameCounter
		var got int64
		for piece := range slices.Chunk(stream, size) {
			got += f.count(piece)
		}
		if got != 3 {
			t.Errorf("in pieces of %d bytes: got %d whole frames, want 3", size, got)
		}
	}
}
