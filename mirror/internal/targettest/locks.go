package targettest

import (
	"context"
	"errors"
	"fmt"
	"strconv"
	"sync"
	"time"

	"github.com/milepost-cdc/milepost/mirror/internal/target"
)

// overlap is how long a lock is held after its rivals have started. A rival that is slower than this goes unchecked, but does not fail.
const overlap = 150 * time.Millisecond

// excludes checks that no rival finishes while a transaction holds the lock. That
// transaction calls last only at its end, so it is the lock alone that keeps them out.
func (r *rig) excludes(lock target.Lock, last body, rivals map[string]func() error) {
	r.Helper()
	var running sync.WaitGroup
	defer running.Wait()
	finished := make(chan string, len(rivals))
	r.must(r.driver.Transact(r.ctx, lock, func(ctx context.Context, tx target.Tx, locked target.Locked) error {
		for name, rival := range rivals {
			running.Go(func() {
				if err := rival(); err != nil {
					r.Errorf("%s: %v", name, err)
				}
				finished <- name
			})
		}
		select {
		case name := <-finished:
			return fmt.Errorf("%s did not wait for the lock", name)
		case <-time.After(overlap):
			return last(ctx, tx, locked)
		}
	}))
}

func testPartitionLock(r *rig) {
	claim := r.claim(r.driver, 0)
	r.excludes(target.Lock{Claim: claim}, save("1"), map[string]func() error{
		"a repair": func() error {
			return r.transact(r.other, target.Lock{All: true}, func(ctx context.Context, tx target.Tx, _ target.Locked) error {
				all, err := tx.Progress(ctx)
				if got := all[claim.Key].Position; err == nil && string(got) != "1" {
					return fmt.Errorf("it finds the position %q", got)
				}
				return err
			})
		},
	})
	r.excludes(target.Lock{Claim: claim}, save("2"), map[string]func() error{
		"a new owner": func() error {
			_, progress, err := r.tryClaim(r.other, 0)
			if err == nil && string(progress.Position) != "2" {
				return fmt.Errorf("it resumes at %q", progress.Position)
			}
			return err
		},
	})
}

func testLockOfAll(r *rig) {
	writer := r.claim(r.other, 0)
	r.claim(r.other, 1)
	for i, lock := range []target.Lock{{All: true}, {All: true, Claim: r.claim(r.driver, 2)}} {
		before, _, err := r.other.Catalog(r.ctx, 0)
		r.must(err)
		seesNewVersion := func(_ context.Context, _ target.Tx, locked target.Locked) error {
			if locked.Version != before+1 {
				return fmt.Errorf("it finds version %d, want %d", locked.Version, before+1)
			}
			return nil
		}
		claims := func(partition int32) func() error {
			return func() error {
				_, _, err := r.tryClaim(r.other, partition)
				return err
			}
		}
		r.excludes(lock, func(ctx context.Context, tx target.Tx, _ target.Locked) error {
			return tx.SaveCatalog(ctx, before+1, nil)
		}, map[string]func() error{
			"a partition's transaction":  func() error { return r.transact(r.other, target.Lock{Claim: writer}, seesNewVersion) },
			"another lock of all":        func() error { return r.transact(r.other, target.Lock{All: true}, seesNewVersion) },
			"a claim":                    claims(1),
			"a claim of a new partition": claims(int32(10 + i)),
		})
	}
}

// testContention has partitions of two processes count in their positions, and in the catalog's version with the lock of all.
func testContention(r *rig) {
	const partitions, rounds, lockAllEvery = 4, 12, 3
	before, _, err := r.other.Catalog(r.ctx, 0)
	r.must(err)
	var running sync.WaitGroup
	claims := make([]*target.Claim, partitions)
	for p := range claims {
		claims[p] = r.claim(r.driver, int32(p))
	}
	for p, claim := range claims {
		running.Go(func() {
			for round := range rounds {
				lock := target.Lock{Claim: claim, All: round%lockAllEvery == 0}
				if err := r.transact([]target.Driver{r.driver, r.other}[p%2], lock, func(ctx context.Context, tx target.Tx, locked target.Locked) (err error) {
					if lock.All {
						err = tx.SaveCatalog(ctx, locked.Version+1, nil)
					}
					count, _ := strconv.Atoi(string(locked.Position))
					return errors.Join(err, save(strconv.Itoa(count+1))(ctx, tx, locked))
				}); err != nil {
					r.Errorf("partition %d: %v", p, err)
					return
				}
			}
		})
	}
	running.Wait()
	for _, claim := range claims {
		if got := r.progress(claim).Position; string(got) != strconv.Itoa(rounds) {
			r.Errorf("%s counted to %q, want %d", claim.Key, got, rounds)
		}
	}
	if after, _, err := r.other.Catalog(r.ctx, 0); err != nil || after-before != partitions*rounds/lockAllEvery {
		r.Errorf("the version rose by %d, want %d; %v", after-before, partitions*rounds/lockAllEvery, err)
	}
}
