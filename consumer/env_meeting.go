package consumer

import (
	"sync"

	"github.com/milepost-cdc/milepost/consumer/internal/barrier"
	"github.com/milepost-cdc/milepost/consumer/internal/monitor"
)

// sharedBarrier lets the workers of one topic take turns at its barrier, and wait there.
type sharedBarrier struct {
	mu      sync.Mutex
	barrier barrier.Barrier
	changed chan struct{} // closed at the next update; nil while no one waits
}

// awaited lists the partitions that id is waiting for.
func (s *sharedBarrier) awaited(id int32) []int32 {
	s.mu.Lock()
	defer s.mu.Unlock()
	return s.barrier.Awaited(id)
}

// ask returns the answer, and for Wait what will end the wait.
func (s *sharedBarrier) ask(question func(*barrier.Barrier) barrier.Answer) (barrier.Answer, <-chan struct{}) {
	s.mu.Lock()
	defer s.mu.Unlock()
	answer := question(&s.barrier)
	if answer == barrier.Wait && s.changed == nil {
		s.changed = make(chan struct{})
	}
	return answer, s.changed
}

// workerMeeting is one worker's use of a sharedBarrier, as its pipeline's Meeting.
type workerMeeting struct{ *worker }

func (w workerMeeting) Update(change func(*barrier.Barrier)) {
	s := w.barrier
	s.mu.Lock()
	defer s.mu.Unlock()
	if change(&s.barrier); s.changed != nil {
		close(s.changed)
		s.changed = nil
	}
}

func (w workerMeeting) Await(question func(*barrier.Barrier) barrier.Answer) (barrier.Answer, error) {
	answer, changed := w.barrier.ask(question)
	if answer != barrier.Wait {
		return answer, nil
	}
	w.publish(monitor.Aligning)
	defer w.publish(monitor.Decoding)
	for ; answer == barrier.Wait; answer, changed = w.barrier.ask(question) {
		select {
		case <-changed:
		case <-w.stopping.Done():
			return answer, errStopped
		}
	}
	return answer, nil
}
