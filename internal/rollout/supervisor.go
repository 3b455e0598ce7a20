package rollout

import (
	"context"
	"errors"
	"maps"
	"slices"
	"time"

	"github.com/kdeploy/kdeploy/internal/cluster/watch"
	"github.com/kdeploy/kdeploy/internal/podlogs"
	"github.com/kdeploy/kdeploy/internal/result"
	"github.com/kdeploy/kdeploy/internal/rollout/verdict"
)

// failureGrace is how long the others may go on after one target has failed. It lets faults with
// a common cause be reported together, without a doomed deploy waiting on what is merely slow.
const failureGrace = 5 * time.Second

// supervisor serves one call of Await or Check. One goroutine owns it; feeds and timers post to its inbox.
type supervisor struct {
	Watcher
	targets []*tracked
	peers   peers
	feeds   map[feedID]*feed
	// read starts filling a feed. While it is nil, targets are judged by themselves alone.
	read func(*feed)

	inbox     chan func()
	done      chan struct{}
	stale     map[*tracked]bool // to be judged again
	open      int               // how many targets are waiting
	anyFailed bool
	lastTask  *tracked // ended the wait, and is announced after the rest of its output

	doctor *doctor
}

func newSupervisor(ctx context.Context, w Watcher, targets []Target) *supervisor {
	s := &supervisor{
		Watcher: w,
		peers:   peers{targets: targets},
		feeds:   map[feedID]*feed{},
		inbox:   make(chan func(), 256),
		done:    make(chan struct{}),
		stale:   map[*tracked]bool{},
		doctor:  newDoctor(ctx, w),
	}
	now := time.Now()
	var unsettled []*tracked
	for i, target := range targets {
		t := &tracked{Target: target, order: i, current: target.Object}
		s.targets = append(s.targets, t)
		t.verdict = verdict.Judge(t.subject(), view{s, t})
		t.health = healthOf(t.verdict)
		if !t.verdict.IsProven() || t.StreamLogs {
			t.begin(now)
			unsettled = append(unsettled, t)
			s.stale[t] = true
		}
	}
	s.open = len(unsettled)
	s.scope(unsettled)
	return s
}

// post has the supervisor's goroutine run a function, unless the supervisor is over.
func (s *supervisor) post(task func()) {
	select {
	case s.inbox <- task:
	case <-s.done:
	}
}

func (s *supervisor) await(ctx context.Context) []result.Health {
	watching, stop := context.WithCancel(ctx)
	defer stop()
	s.read = func(f *feed) {
		go watch.Objects(s.Cluster, f.query).Follow(watching, func(update watch.Update) { s.post(func() { s.apply(f, update) }) })
	}
	logs := s.doctor.logs.NewFollower(s.doctor.ctx, s.Progress)
	s.watch(ctx, logs)
	close(s.done)
	stop()

	timedOut := errors.Is(ctx.Err(), context.DeadlineExceeded)
	for _, t := range s.targets {
		t.stopAlarm()
		switch {
		case t.health.Status == result.Ready && t.verdict.Warning != "":
			s.Progress.Warn(t.Ref().String() + ": " + t.verdict.Warning)
		case t.health.Status == result.Waiting && timedOut:
			s.conclude(t, t.expired("the global timeout ran out"))
		}
	}
	s.drainLogs(logs)
	if t := s.lastTask; t != nil {
		s.Progress.Judged(t.Ref(), t.health)
	}
	return s.results()
}

// watch judges targets as news of them arrives, until none is left waiting.
func (s *supervisor) watch(ctx context.Context, logs *podlogs.Follower) {
	var graceOver <-chan time.Time
	for ctx.Err() == nil {
		for _, t := range s.takeStale() {
			s.review(t, time.Now())
			if t.StreamLogs {
				logs.Follow(view{s, t}.ownPods())
			}
		}
		if s.open == 0 {
			return
		}
		if s.anyFailed && graceOver == nil {
			graceOver = time.After(failureGrace)
		}
		select {
		case task := <-s.inbox:
			task()
			for range len(s.inbox) {
				(<-s.inbox)()
			}
		case <-graceOver:
			return
		case <-ctx.Done():
		}
	}
}

func (s *supervisor) check(ctx context.Context) []result.Health {
	defer close(s.done)
	reading := 0
	s.read = func(f *feed) {
		reading++
		go func() {
			update, _ := watch.Objects(s.Cluster, f.query).List(ctx)
			s.post(func() { reading--; s.apply(f, update) })
		}()
	}
	for {
		for _, t := range s.takeStale() {
			t.verdict = verdict.Judge(t.subject(), view{s, t})
		}
		if reading == 0 {
			break
		}
		(<-s.inbox)()
	}
	for _, t := range s.targets {
		// A single look cannot time a fault, so here alone the two clocks are compared.
		if fault, found := verdict.Longstanding(t.verdict.Faults, time.Now()); found {
			t.verdict = t.verdict.Failing(fault)
		} else if t.verdict.Status == result.Ready {
			t.verdict = t.verdict.AtAGlance(time.Now())
		} else if t.verdict.Status == result.Waiting && t.verdict.Pace.Exceeded {
			t.verdict = t.verdict.Failing(verdict.Fault{Message: "its progress deadline has passed"})
		}
		if t.health = healthOf(t.verdict); t.health.Status != result.Ready {
			s.doctor.examine(t)
		}
	}
	return s.results()
}

func (s *supervisor) takeStale() []*tracked {
	stale := slices.SortedFunc(maps.Keys(s.stale), func(a, b *tracked) int { return a.order - b.order })
	s.stale = map[*tracked]bool{}
	return stale
}

func (s *supervisor) results() []result.Health {
	s.doctor.finish()
	all := make([]result.Health, len(s.targets))
	for i, t := range s.targets {
		all[i] = t.health
		if t.health.Status != result.Ready {
			all[i] = t.evidence.addedTo(t.health)
		}
	}
	return all
}
