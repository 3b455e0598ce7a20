// Package bounded puts limits of time and memory on a library call that has none and cannot be interrupted.
package bounded

import (
	"context"
	"fmt"
	"runtime/metrics"
	"time"

	"github.com/kdeploy/kdeploy/internal/manifest"
)

const (
	maxGrowth = 512 << 20
	pollEvery = 10 * time.Millisecond
	remedy    = "look for a loop, an alias or a value that grows without end"
)

// Run calls work, which reads file. If work passes a limit or ctx ends, Run returns while work goes on, so
// the caller must then leave alone whatever work writes to, and end the command.
func Run(ctx context.Context, file string, limit time.Duration, work func()) error {
	place := manifest.Place{File: file}
	ctx, cancel := context.WithTimeoutCause(ctx, limit, place.Problem(fmt.Sprintf("rendering takes longer than the limit of %.0f seconds", limit.Seconds()), remedy))
	defer cancel()
	ceiling := memoryInUse() + maxGrowth
	done := make(chan error, 1)
	go func() {
		defer close(done)
		defer func() {
			if recover() != nil { // what it says could quote a value
				done <- place.Problem("it is malformed in a way that stops its renderer", "look for an empty list item, or a field of the wrong type")
			}
		}()
		work()
	}()
	poll := time.NewTicker(pollEvery)
	defer poll.Stop()
	for {
		select {
		case err := <-done:
			return err
		case <-ctx.Done():
			return context.Cause(ctx)
		case <-poll.C:
			if memoryInUse() > ceiling {
				return place.Problem("rendering takes more than the limit of 512 MiB of memory", remedy)
			}
		}
	}
}

func memoryInUse() uint64 {
	samples := []metrics.Sample{{Name: "/memory/classes/heap/objects:bytes"}, {Name: "/memory/classes/heap/stacks:bytes"}}
	metrics.Read(samples)
	return samples[0].Value.Uint64() + samples[1].Value.Uint64()
}
