// Command bench times kdeploy beside kubectl and Helm on the test cluster, and prints Markdown tables.
// docs/performance.md explains the method.
package main

import (
	"context"
	"flag"
	"fmt"
	"maps"
	"os"
	"os/exec"
	"os/signal"
	"path/filepath"
	"slices"
	"strconv"
	"strings"
	"syscall"
	"time"

	"github.com/kdeploy/kdeploy/test/support/release"
	"github.com/kdeploy/kdeploy/test/support/testcluster"
)

type settings struct {
	kdeploy    string
	release    string // the last release's binary, or "" to leave it out
	sizes      []int
	isolated   []int // the sizes at which --isolate is measured
	roundTrips []time.Duration
	runs       int
	peers      bool
	extras     bool
}

func main() {
	ctx, stop := signal.NotifyContext(context.Background(), os.Interrupt, syscall.SIGTERM)
	err := run(ctx)
	stop()
	if err != nil {
		fmt.Fprintln(os.Stderr, "bench:", err)
		os.Exit(1)
	}
}

func run(ctx context.Context) (err error) {
	var s settings
	flag.StringVar(&s.kdeploy, "kdeploy", "bin/kdeploy", "the binary to measure")
	sizes := flag.String("sizes", "20,200,2000", "objects in the stack, each a multiple of 4; empty for none")
	isolated := flag.String("isolate", "20,200", "sizes at which to time an unchanged deploy with --isolate and without; empty for none")
	roundTrips := flag.String("round-trips", "0s,30ms", "delays that the relay adds; 0s is direct")
	flag.IntVar(&s.runs, "runs", 5, "runs of each measurement")
	withRelease := flag.Bool("release", false, "measure the last release too")
	flag.BoolVar(&s.peers, "peers", true, "measure kubectl and Helm too")
	flag.BoolVar(&s.extras, "extras", true, "measure start-up, the delay from readiness to exit and a crowded namespace")
	flag.Parse()
	if s.kdeploy, err = filepath.Abs(s.kdeploy); err != nil {
		return err
	}
	if s.sizes, err = parseList(*sizes, strconv.Atoi); err != nil {
		return err
	}
	if s.isolated, err = parseList(*isolated, strconv.Atoi); err != nil {
		return err
	}
	if s.roundTrips, err = parseList(*roundTrips, time.ParseDuration); err != nil {
		return err
	}
	if *withRelease {
		last, err := release.Last(ctx)
		if err != nil {
			return err
		}
		s.release = last.Binary
	}
	if err := printVersions(ctx, s); err != nil {
		return err
	}

	if err := s.eachTable(ctx, s.sizes, (*benchCluster).compare); err != nil {
		return err
	}
	if err := s.eachTable(ctx, s.isolated, (*benchCluster).compareIsolated); err != nil {
		return err
	}
	if !s.extras {
		return nil
	}
	return onNewCluster(ctx, 0, func(c *benchCluster) error { return c.extras(ctx, s) })
}

// eachTable prints a table for each size and round trip.
func (s settings) eachTable(ctx context.Context, sizes []int, table func(*benchCluster, context.Context, settings, int) error) error {
	for _, size := range sizes {
		for _, roundTrip := range s.roundTrips {
			if err := onNewCluster(ctx, roundTrip, func(c *benchCluster) error { return table(c, ctx, s, size) }); err != nil {
				return err
			}
		}
	}
	return nil
}

// printVersions says what the figures were taken with, since a program on PATH comes before a pinned one.
func printVersions(ctx context.Context, s settings) error {
	questions := map[testcluster.Program][]string{testcluster.APIServer: {"--version"}, testcluster.Etcd: {"--version"}}
	if s.peers {
		questions[testcluster.Kubectl], questions[testcluster.Helm] = []string{"version", "--client"}, []string{"version", "--short"}
	}
	for _, program := range slices.Sorted(maps.Keys(questions)) {
		path, err := testcluster.Find(ctx, program)
		if err != nil {
			return err
		}
		answer, err := exec.CommandContext(ctx, path, questions[program]...).Output()
		if err != nil {
			return fmt.Errorf("asking %s for its version: %w", path, err)
		}
		version, _, _ := strings.Cut(string(answer), "\n")
		fmt.Printf("%s: %s\n", program, version)
	}
	fmt.Println()
	return nil
}

func parseList[T any](text string, parse func(string) (T, error)) (values []T, err error) {
	for word := range strings.FieldsFuncSeq(text, func(r rune) bool { return r == ',' }) {
		value, err := parse(word)
		if err != nil {
			return nil, err
		}
		values = append(values, value)
	}
	return values, nil
}
