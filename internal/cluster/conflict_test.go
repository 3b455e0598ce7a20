package cluster

import (
	"context"
	"errors"
	"testing"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/apimachinery/pkg/runtime/schema"
)

func TestRetryOnConflict(t *testing.T) {
	conflict, other := apierrors.NewConflict(schema.GroupResource{}, "web", errors.New("changed")), errors.New("other")
	for name, c := range map[string]struct {
		writes        []error // the last one repeats
		reread, want  error
		wantedRereads int
	}{
		"succeeds after a reread":          {writes: []error{conflict, nil}, wantedRereads: 1},
		"another error is final":           {writes: []error{other}, want: other},
		"an interrupt is no success":       {writes: []error{context.Canceled}, want: context.Canceled},
		"a failed reread is final":         {writes: []error{conflict}, reread: conflict, want: conflict, wantedRereads: 1},
		"an object that never stays still": {writes: []error{conflict}, want: conflict, wantedRereads: conflictBackoff.Steps - 1},
	} {
		rereads := 0
		err := RetryOnConflict(apierrors.IsConflict,
			func() error { return c.writes[min(rereads, len(c.writes)-1)] },
			func() error { rereads++; return c.reread })
		if !errors.Is(err, c.want) || rereads != c.wantedRereads {
			t.Errorf("%s: got %v after %d rereads, want %v after %d", name, err, rereads, c.want, c.wantedRereads)
		}
	}
}
