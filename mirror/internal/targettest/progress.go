package targettest

import (
	"context"
	"errors"
	"maps"
	"slices"
	"testing"

	"github.com/milepost-cdc/milepost/consumer"
	"github.com/milepost-cdc/milepost/mirror/internal/target"
)

// testUnprepared reads a database in which no mirror has run.
func testUnprepared(r *rig) {
	if version, entries, err := r.driver.Catalog(r.ctx, 0); version != 0 || len(entries) != 0 || err != nil {
		r.Errorf("Catalog = %d, %q, %v", version, entries, err)
	}
	if progress, err := r.driver.Progress(r.ctx); len(progress) != 0 || err != nil {
		r.Errorf("Progress = %v, %v", progress, err)
	}
	if t := r.describe(r.name("missing")); t != nil {
		r.Errorf("Describe = %+v", t)
	}
}

func save(position string) body {
	return func(ctx context.Context, tx target.Tx, _ target.Locked) error {
		return tx.Save(ctx, target.Progress{Position: []byte(position)}, 1)
	}
}

func (r *rig) progress(c *target.Claim) target.Progress {
	r.Helper()
	all, err := r.other.Progress(r.ctx)
	r.must(err)
	return all[c.Key]
}

func testClaims(r *rig) {
	first, progress, err := r.tryClaim(r.driver, 0)
	r.must(err)
	if want := target.PositionKey(r.prefix, consumer.Partition{Topic: "topic"}); first.Key != want || progress.Position != nil || progress.State != nil {
		r.Fatalf("the first claim is %+v with %q; want the key %q and no progress", first, progress, want)
	}
	saved := target.Progress{Position: []byte(`v1 "\x00' 12`), State: []byte(`{"a":"it's","n":9007199254740993}`)}
	check := func(from string, got target.Progress) {
		if string(got.Position) != string(saved.Position) || jsonTokens(string(got.State)) != jsonTokens(string(saved.State)) {
			r.Errorf("%s gives %q, want %q", from, got, saved)
		}
	}
	r.must(r.transact(r.driver, target.Lock{Claim: &first}, func(ctx context.Context, tx target.Tx, locked target.Locked) error {
		if locked.Position != nil {
			r.Errorf("the first transaction finds the position %q", locked.Position)
		}
		if err := tx.Save(ctx, saved, 3); err != nil {
			return err
		}
		all, err := tx.Progress(ctx)
		check("the transaction's own Progress", all[first.Key])
		return err
	}))
	check("Progress", r.progress(&first))

	r.must(r.other.Prepare(r.ctx)) // as at a restart
	second, progress, err := r.tryClaim(r.other, 0)
	r.must(err)
	if check("Claim", progress); second.Owner <= first.Owner {
		r.Errorf("the owner went from %d to %d", first.Owner, second.Owner)
	}
	r.must(r.transact(r.other, target.Lock{Claim: &second}, func(ctx context.Context, tx target.Tx, locked target.Locked) error {
		if string(locked.Position) != string(saved.Position) {
			r.Errorf("the lock finds the position %q", locked.Position)
		}
		return save("next")(ctx, tx, locked)
	}))
	if got := r.progress(&second); string(got.Position) != "next" || got.State != nil {
		r.Errorf("after a Save with no State, Progress gives %q", got)
	}

	for _, group := range []string{"CLAIMS", "claims ", "cläims", "claims'; --", "$claims.x"} {
		if _, progress, err := r.driver.Claim(r.ctx, group, consumer.Partition{Topic: "topic"}); err != nil || progress.Position != nil {
			r.Errorf("the group %q begins with %q, %v", group, progress, err)
		}
	}
	if got := r.progress(r.claim(r.driver, 1)); got.Position != nil {
		r.Errorf("another partition begins with %q", got)
	}
	r.must(r.transact(r.other, target.Lock{Claim: &second}, save("none of those fenced it")))
}

func testFencing(r *rig) {
	former := r.claim(r.driver, 0)
	r.must(r.transact(r.driver, target.Lock{Claim: former}, save("1")))
	owner := r.claim(r.other, 0)
	for _, all := range []bool{false, true} {
		err := r.transact(r.driver, target.Lock{Claim: former, All: all}, func(context.Context, target.Tx, target.Locked) error {
			return errors.New("the function was called")
		})
		if !errors.Is(err, target.ErrFenced) {
			r.Errorf("with All %v, a former owner gets %v", all, err)
		}
	}
	r.must(r.transact(r.other, target.Lock{Claim: owner, All: true}, save("2")))
	if got := r.progress(owner); string(got.Position) != "2" {
		r.Errorf("the position is %q", got.Position)
	}
}

func testRollback(r *rig) {
	t := r.create(target.Documents(r.name("kept")), document("a", 1), document("b", 1))
	never := target.Documents(r.name("never"))
	claim := r.claim(r.driver, 0)
	r.must(r.transact(r.driver, target.Lock{Claim: claim}, save("1")))
	version, _, err := r.other.Catalog(r.ctx, 0)
	r.must(err)

	failure := errors.New("the function failed")
	for name, end := range map[string]func(cancel func()) error{
		"error":  func(func()) error { return failure },
		"cancel": func(cancel func()) error { cancel(); return nil },
	} {
		r.Run(name, func(sub *testing.T) {
			r := r.in(sub)
			ctx, cancel := context.WithCancel(r.ctx)
			defer cancel()
			calls := 0
			err := r.patiently(func() error {
				calls = 0
				return r.driver.Transact(ctx, target.Lock{Claim: claim, All: true}, func(ctx context.Context, tx target.Tx, locked target.Locked) error {
					calls++
					if err := errors.Join(
						tx.Write(ctx, t, target.Changes{Deletes: []target.Row{id("a")}, Upserts: []target.Row{document("b", 2), document("c", 2)}}),
						tx.Create(ctx, never, target.Model{}),
						tx.SaveCatalog(ctx, locked.Version+1, map[string][]byte{"rollback": []byte("{}")}),
						save("2")(ctx, tx, locked),
					); err != nil {
						return err
					}
					return end(cancel)
				})
			})
			if calls != 1 || name == "error" && err != failure || name == "cancel" && !errors.Is(err, context.Canceled) { //nolint:errorlint // it must not be wrapped
				r.Errorf("Transact made %d calls and returned %v", calls, err)
			}
			r.must(r.transact(r.driver, target.Lock{Claim: claim, All: true}, func(_ context.Context, _ target.Tx, locked target.Locked) error {
				if locked.Version != version || string(locked.Position) != "1" {
					r.Errorf("the next transaction finds version %d and position %q", locked.Version, locked.Position)
				}
				return nil
			}))
			r.expect(t, document("a", 1), document("b", 1))
			if _, entries, err := r.other.Catalog(r.ctx, version); len(entries) > 0 || err != nil || r.describe(never.Name) != nil {
				r.Errorf("a table or the entries %q remain; %v", entries, err)
			}
		})
	}
}

// in returns the rig of a subtest.
func (r rig) in(sub *testing.T) *rig {
	r.T = sub
	return &r
}

func testCatalog(r *rig) {
	start, _, err := r.other.Catalog(r.ctx, 0)
	r.must(err)
	const odd = "\"$a.b\"'; é"
	check := func(ctx context.Context, from target.Reader, since, wantVersion int64, want map[string]string) {
		r.Helper()
		version, entries, err := from.Catalog(ctx, start+since)
		same := maps.EqualFunc(entries, want, func(got []byte, want string) bool { return jsonTokens(string(got)) == jsonTokens(want) })
		if err != nil || version != start+wantVersion || !same {
			r.Errorf("Catalog since %d = %d, %q, %v; want %d and %q", since, version-start, entries, err, wantVersion, slices.Sorted(maps.Keys(want)))
		}
	}
	for i, entries := range []map[string][]byte{
		{"a": []byte(`{"n":1}`), "A": []byte(`{"n":9007199254740993}`), odd: []byte(`{"$s":"\u0000'"}`)},
		{"a": []byte(`{"n":2}`)},
		nil,
	} {
		r.must(r.transact(r.driver, target.Lock{All: true}, func(ctx context.Context, tx target.Tx, locked target.Locked) error {
			if locked.Version != start+int64(i) {
				r.Errorf("transaction %d finds version %d", i, locked.Version-start)
			}
			err := tx.SaveCatalog(ctx, locked.Version+1, entries)
			if i == 1 {
				check(ctx, tx, 1, 2, map[string]string{"a": `{"n":2}`})
			}
			return err
		}))
	}
	check(r.ctx, r.other, 0, 3, map[string]string{"a": `{"n":2}`, "A": `{"n":9007199254740993}`, odd: `{"$s":"\u0000'"}`})
	check(r.ctx, r.other, 1, 3, map[string]string{"a": `{"n":2}`})
	check(r.ctx, r.other, 2, 3, nil)
	r.must(r.transact(r.other, target.Lock{Claim: r.claim(r.other, 0)}, func(_ context.Context, _ target.Tx, locked target.Locked) error {
		if locked.Version != start+3 {
			r.Errorf("a partition's lock finds version %d", locked.Version-start)
		}
		return nil
	}))
}
