package cluster

import (
	"context"
	"errors"
	"io"
	"net/http"
	"slices"
	"testing"
	"time"
)

func TestEachFailureHasItsBudget(t *testing.T) {
	for name, c := range map[string]struct {
		handler             http.HandlerFunc
		reached, fewRetries bool
		tries               int
	}{
		"400":                {handler: answer(400, ""), tries: 1},
		"403":                {handler: answer(403, ""), tries: 1},
		"409":                {handler: answer(409, ""), tries: 1},
		"401":                {handler: answer(401, ""), tries: 2},
		"429":                {handler: answer(429, "", "Retry-After: 1"), tries: 20},
		"500":                {handler: answer(500, "", "Retry-After: 1"), tries: 4},
		"502":                {handler: answer(502, ""), tries: 12},
		"503":                {handler: answer(503, ""), tries: 12},
		"504":                {handler: answer(504, ""), tries: 12},
		"503, few retries":   {handler: answer(503, ""), fewRetries: true, tries: 4},
		"broken off":         {handler: breakOff, reached: true, tries: 12},
		"broken off in body": {handler: breakOffInBody, tries: 12},
		"never reached":      {handler: breakOff, tries: 2},
	} {
		t.Run(name, func(t *testing.T) {
			s, ctx := serve(t, c.handler), t.Context()
			s.retrier().reached.Store(c.reached)
			if c.fewRetries {
				ctx = FewRetries(ctx)
			}
			if _, err := s.Find(ctx, Secrets, "a"); err == nil || len(s.requests()) != c.tries {
				t.Fatalf("%d tries ended in %v, want %d and an error", len(s.requests()), err, c.tries)
			}
		})
	}
}

func TestOneTroubleDoesNotSpendAnothersTries(t *testing.T) {
	busy := answer(429, "")
	s := serve(t, busy, busy, busy, busy, answer(500, ""), answer(401, ""), breakOffInBody, answer(201, aSecret))
	if _, err := s.Send(t.Context(), Secrets, Write{Verb: "POST", Body: []byte(aSecret)}); err != nil {
		t.Fatal(err)
	}
	if got := s.requests(); !slices.Equal(got, slices.Repeat([]string{aSecret}, 8)) {
		t.Fatalf("the server got %q, want the whole body 8 times", got)
	}
}

func TestPausesDoubleUpToALimit(t *testing.T) {
	s := serve(t, answer(503, ""))
	_, _ = s.Find(t.Context(), Secrets, "a")
	want := []time.Duration{50, 100, 200, 400, 800, 1600, 2000, 2000, 2000, 2000, 2000}
	if !slices.EqualFunc(s.pauses, want, func(got, least time.Duration) bool {
		least *= time.Millisecond
		return least <= got && got <= least*12/10
	}) {
		t.Fatalf("the pauses are %v, want %d ms and up to a fifth more", s.pauses, want)
	}
}

func TestRetryAfterSetsThePause(t *testing.T) {
	for name, c := range map[string]struct {
		busy     http.HandlerFunc
		pause    time.Duration
		warnings int
	}{
		"seconds":  {answer(429, "", "Retry-After: 3"), 3 * time.Second, 0},
		"on a 503": {answer(503, "", "Retry-After: 30"), 30 * time.Second, 1},
		"a date":   {answer(429, "", "Date: Mon, 01 Jan 2001 00:00:00 GMT", "Retry-After: Mon, 01 Jan 2001 00:00:04 GMT"), 4 * time.Second, 0},
	} {
		t.Run(name, func(t *testing.T) {
			s := serve(t, c.busy, answer(200, aSecret))
			_, err := s.Find(t.Context(), Secrets, "a")
			if err != nil || !slices.Equal(s.pauses, []time.Duration{c.pause}) || len(s.warnings) != c.warnings {
				t.Fatalf("got %v after pauses %v with warnings %q, want a pause of %s", err, s.pauses, s.warnings, c.pause)
			}
		})
	}
}

func TestEndlessRetryAfterFailsTheRequest(t *testing.T) {
	for _, seconds := range []string{"121", "99999999999999999999"} {
		s := serve(t, answer(429, "", "Retry-After: "+seconds))
		if _, err := s.Find(t.Context(), Secrets, "a"); err == nil || len(s.requests()) != 1 {
			t.Errorf("Retry-After %s: %d tries ended in %v, want one and an error", seconds, len(s.requests()), err)
		}
	}
}

func TestSilenceIsTriedTwice(t *testing.T) {
	s := serve(t, neverAnswer)
	s.retrier().timeout = 20 * time.Millisecond
	_, err := s.Find(t.Context(), Secrets, "a")
	wantError(t, s.Explain(err), "did not answer within 20ms")
	if len(s.pauses) != 1 {
		t.Fatalf("it paused %d times, want once", len(s.pauses))
	}
}

func TestStreamIsHandedOverBeforeItEnds(t *testing.T) {
	s := serve(t, func(w http.ResponseWriter, r *http.Request) {
		answer(200, "first")(w, r)
		w.(http.Flusher).Flush()
		neverAnswer(w, r)
	})
	stream, err := s.rest.Get().AbsPath("/log").Param("follow", "true").Stream(t.Context())
	if err != nil {
		t.Fatal(err)
	}
	defer func() { _ = stream.Close() }()
	if text, err := io.ReadAll(io.LimitReader(stream, 5)); err != nil || string(text) != "first" {
		t.Fatalf("read %q, %v", text, err)
	}
}

func TestCancellingEndsTheRetries(t *testing.T) {
	ctx, cancel := context.WithCancelCause(t.Context())
	s := serve(t, answer(503, ""), func(w http.ResponseWriter, r *http.Request) {
		cancel(errors.New("interrupted"))
		neverAnswer(w, r)
	})
	if _, err := s.Find(ctx, Secrets, "a"); !errors.Is(err, context.Canceled) || len(s.requests()) != 2 {
		t.Fatalf("%d tries ended in %v, want 2 and the cancellation", len(s.requests()), err)
	}
}

func TestOnlyWarningsAboutWritesAreHeard(t *testing.T) {
	s := serve(t, answer(200, aSecret, `Warning: 299 - "about a read"`), answer(201, aSecret, `Warning: 299 - "about a write"`))
	_, readErr := s.Find(t.Context(), Secrets, "a")
	_, writeErr := s.Send(t.Context(), Secrets, Write{Verb: "POST", Body: []byte(aSecret)})
	if err := errors.Join(readErr, writeErr); err != nil || !slices.Equal(s.warnings, []string{"the server warns: about a write"}) {
		t.Fatalf("heard %q, with error %v", s.warnings, err)
	}
}

func TestGuardIsAskedBeforeEachTryOfAWrite(t *testing.T) {
	s, forbidden := serve(t, answer(503, ""), answer(200, aSecret)), errors.New("the lock is lost")
	ctx := GuardWrites(t.Context(), func() error {
		if len(s.requests()) > 0 {
			return forbidden
		}
		return nil
	})
	if _, err := s.Send(ctx, Secrets, Write{Verb: "POST", Body: []byte(aSecret)}); !errors.Is(err, forbidden) || len(s.requests()) != 1 {
		t.Fatalf("%d tries ended in %v, want one and the guard's error", len(s.requests()), err)
	}
	if _, err := s.Find(ctx, Secrets, "a"); err != nil {
		t.Fatalf("a read was stopped: %v", err)
	}
}
