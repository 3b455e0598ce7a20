package main

import (
	"context"
	"fmt"
	"path/filepath"
	"slices"
	"strings"
	"time"

	"github.com/kdeploy/kdeploy/test/support/release"
	"github.com/kdeploy/kdeploy/test/support/testcluster"
)

// slowSize is the size from which a peer runs only once.
const slowSize = 2000

var scenarios = [...]string{"first deploy", "unchanged", "a tenth changed, a tenth pruned"}

func peers(ctx context.Context) ([]tool, error) {
	kubectl, err := testcluster.Find(ctx, testcluster.Kubectl)
	if err != nil {
		return nil, err
	}
	helm, err := testcluster.Find(ctx, testcluster.Helm)
	if err != nil {
		return nil, err
	}
	return []tool{
		{"kubectl apply --prune", kubectl, func(chart, branch string) []string {
			return []string{"apply", "-f", filepath.Join(chart, "templates"), "--prune", "-l", "branch=" + branch}
		}},
		{"kubectl apply --server-side --prune --applyset", kubectl, func(chart, branch string) []string {
			return []string{"apply", "-f", filepath.Join(chart, "templates"), "--server-side", "--prune", "--applyset", branch + "-set"}
		}},
		{"helm upgrade --install", helm, func(chart, branch string) []string { return []string{"upgrade", "--install", branch, chart} }},
	}, nil
}

// compare prints one table: each tool in each scenario, the tools taking turns within each run.
func (c *benchCluster) compare(ctx context.Context, s settings, size int) error {
	tools := []tool{kdeployTool(s.kdeploy)}
	if s.release != "" {
		released := kdeployTool(s.release)
		released.name += " " + release.Commit
		tools = append(tools, released)
	}
	firstPeer := len(tools)
	if s.peers {
		others, err := peers(ctx)
		if err != nil {
			return err
		}
		tools = append(tools, others...)
	}
	for _, t := range tools {
		if _, err := c.runScenarios(ctx, t, len(kinds), 1); err != nil { // warms its caches, and the server's
			return err
		}
	}
	samples := make([][len(scenarios)][]sample, len(tools))
	for run := range s.runs {
		for _, i := range turns(len(tools), firstPeer, run) {
			if i >= firstPeer && run > 0 && size >= slowSize {
				continue
			}
			measured, err := c.runScenarios(ctx, tools[i], size, len(scenarios))
			if err != nil {
				return err
			}
			for scenario, m := range measured {
				samples[i][scenario] = append(samples[i][scenario], m)
			}
		}
	}
	c.printTable(size, tools, firstPeer, samples)
	return nil
}

// turns orders the tools for one run. The kdeploy binaries, which come before firstPeer, swap
// places in every other run, so that neither always finds the cluster as the other left it.
func turns(tools, firstPeer, run int) []int {
	order := make([]int, tools)
	for i := range order {
		order[i] = i
	}
	if run%2 == 1 {
		slices.Reverse(order[:firstPeer])
	}
	return order
}

// runScenarios goes through the first few scenarios in a new namespace.
func (c *benchCluster) runScenarios(ctx context.Context, t tool, size, steps int) ([]sample, error) {
	namespace, err := c.newNamespace(ctx)
	measured := make([]sample, steps)
	for scenario := 0; scenario < steps && err == nil; scenario++ {
		measured[scenario], err = c.measure(ctx, t, namespace, stack{branch: "login", size: size, edited: scenario == 2})
	}
	return measured, err
}

func (c *benchCluster) link() string {
	if c.roundTrip > 0 {
		return c.roundTrip.String() + " round trip"
	}
	return "direct"
}

func (c *benchCluster) printTable(size int, tools []tool, firstPeer int, samples [][len(scenarios)][]sample) {
	fmt.Printf("| %d objects, %s | %s |\n|---|---|---|---|\n", size, c.link(), strings.Join(scenarios[:], " | "))
	var fastestPeer [len(scenarios)]time.Duration
	for i, t := range tools {
		fmt.Printf("| `%s` |", t.name)
		for scenario := range scenarios {
			m := median(samples[i][scenario])
			if fmt.Printf(" %s |", m); i == firstPeer || i > firstPeer && m.took < fastestPeer[scenario] {
				fastestPeer[scenario] = m.took
			}
		}
		fmt.Println()
	}
	if len(tools) > firstPeer {
		fmt.Print("| times as fast as the fastest peer |")
		for scenario := range scenarios {
			fmt.Printf(" **%.1f** |", float64(fastestPeer[scenario])/float64(median(samples[0][scenario]).took))
		}
		fmt.Println()
	}
	fmt.Print("| CPU time: kdeploy's + the control plane's |")
	for scenario := range scenarios {
		m := median(samples[0][scenario])
		fmt.Printf(" %.2f + %.2f s |", m.cpu.Seconds(), m.serversCPU.Seconds())
	}
	fmt.Print("\n\n")
}
