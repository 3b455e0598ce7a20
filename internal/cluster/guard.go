package cluster

import (
	"context"
	"net/http"
)

type guardKey struct{}

// GuardWrites makes every try of a write under ctx ask guard first, which may wait or forbid it.
func GuardWrites(ctx context.Context, guard func() error) context.Context {
	return context.WithValue(ctx, guardKey{}, guard)
}

func askGuard(req *http.Request) error {
	if guard, _ := req.Context().Value(guardKey{}).(func() error); guard != nil && req.Method != http.MethodGet {
		return guard()
	}
	return nil
}
