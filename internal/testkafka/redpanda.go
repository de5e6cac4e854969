//go:build integration

package testkafka

import (
	"bufio"
	"errors"
	"fmt"
	"io"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"testing"

	"github.com/milepost-cdc/milepost/internal/testkit/testenv"
)

var errNoDocker = errors.New("no Docker engine answers")

// redpandaServer is a container, held by the program internal/tools/redpanda.
type redpandaServer struct {
	program *exec.Cmd
	input   io.Closer // closing it has the program remove the container
	addr    string
}

func startRedpanda(sasl bool) (*redpandaServer, error) {
	root, err := testenv.Root()
	if err != nil {
		return nil, err
	}
	program := exec.Command("go", append([]string{"run", "./redpanda"}, redpandaArgs(sasl)...)...)
	program.Dir, program.Stderr = filepath.Join(root, "internal", "tools"), os.Stderr
	r, err := launchRedpanda(program)
	if err != nil {
		return nil, err
	}
	if sasl {
		err = grantRestricted(r.addr)
	} else {
		// The coordinator is made on first use. grantRestricted waits for it too.
		err = retryAs(User{}, r.addr, fetchOffsets)
	}
	if err != nil {
		r.close()
		return nil, err
	}
	return r, nil
}

func redpandaArgs(sasl bool) []string {
	var args []string
	set := func(name string, value any) { args = append(args, "-set", fmt.Sprintf("%s=%v", name, value)) }
	set("auto_create_topics_enabled", false)
	set("kafka_batch_max_bytes", maxBatchBytes)
	set("group_initial_rebalance_delay", 0)
	set("group_min_session_timeout_ms", MinSessionTimeout.Milliseconds())
	set("log_compaction_interval_ms", 500) // also paces retention
	// A bootstrap file displaces the development mode's settings. The default
	// refuses writes once the disk has under 5 GiB free; this is the least allowed.
	set("storage_min_free_bytes", 10<<20)
	// With one coordinator, waiting for one group is waiting for all.
	set("group_topic_partitions", 1)
	if sasl {
		for _, u := range []User{admin, restricted} {
			args = append(args, "-user", u.Name+":"+u.Password)
		}
	}
	return args
}

// launchRedpanda starts the program, and waits for the line that gives the broker's address.
func launchRedpanda(program *exec.Cmd) (*redpandaServer, error) {
	input, err := program.StdinPipe()
	if err != nil {
		return nil, err
	}
	output, err := program.StdoutPipe()
	if err != nil {
		return nil, err
	}
	if err := program.Start(); err != nil {
		return nil, err
	}
	line, err := bufio.NewReader(output).ReadString('\n')
	r := &redpandaServer{program: program, input: input, addr: strings.TrimSpace(line)}
	if err != nil {
		r.close()
		return nil, fmt.Errorf("internal/tools/redpanda ended with no address (%v); see its output above", program.ProcessState)
	}
	if reason, ok := strings.CutPrefix(r.addr, "no-docker: "); ok {
		r.close()
		return nil, fmt.Errorf("%w: %s", errNoDocker, reason)
	}
	return r, nil
}

func (r *redpandaServer) connect(tb testing.TB, sasl bool) Broker {
	tb.Helper()
	return connect(tb, KindRedpanda, sasl, r.addr)
}

func (r *redpandaServer) close() {
	_ = r.input.Close()
	_ = r.program.Wait() // it prints its own errors
}
