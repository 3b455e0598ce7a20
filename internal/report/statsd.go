package report

import (
	"errors"
	"fmt"
	"maps"
	"slices"
	"strings"
	"time"

	"github.com/DataDog/datadog-go/v5/statsd"

	"github.com/kdeploy/kdeploy/internal/result"
)

// kraneDurations are krane's metrics for a deploy, each with the phases that do the same work here.
var kraneDurations = []struct {
	metric string
	phases []result.Phase
}{
	{"validate_configuration", []result.Phase{result.Locking}},
	{"discover_resources", []result.Phase{result.Validating}},
	{"validate_resources", []result.Phase{result.Planning}},
	{"initial_status", []result.Phase{result.Planning}},
	{"priority_resources", []result.Phase{result.Predeploying}},
	{"apply_all", []result.Phase{result.Applying, result.Pruning}},
	{"sync", []result.Phase{result.Verifying}},
	{"normal_resources", []result.Phase{result.Applying, result.Verifying, result.Pruning}},
}

var totalMetrics = map[string]string{"deploy": "all_resources", "global-deploy": "all_resources", "restart": "restart", "run": "task_runner"}

// SendMetrics sends a finished command's metrics under krane's names, so that existing dashboards keep
// working. With no address it prints them on Err instead.
func (r *Reporter) SendMetrics(res *result.Result, address string) error {
	total, measured := totalMetrics[res.Command]
	if !measured {
		return nil
	}
	options := []statsd.Option{
		statsd.WithNamespace("Krane."), statsd.WithoutTelemetry(), statsd.WithoutClientSideAggregation(), statsd.WithoutOriginDetection(),
	}
	connect := func() (*statsd.Client, error) { return statsd.New(address, options...) }
	if address == "" {
		connect = func() (*statsd.Client, error) { return statsd.NewWithWriter(metricsLog{r.Err}, options...) }
	}
	client, err := connect()
	if err != nil {
		return fmt.Errorf("no metrics were sent: %w", err)
	}
	status := map[result.Outcome]string{result.Success: "success", result.Failure: "failed", result.Timeout: "timeout"}[res.Outcome]
	common := metricTags(res)
	tags := append(slices.Clip(common), "status:"+status)
	var errs []error
	duration := func(metric string, took time.Duration, tags []string) {
		errs = append(errs, client.Distribution(metric+".duration", took.Seconds(), tags, 1))
	}

	duration(total, r.timings.total(), tags)
	for _, each := range r.timings.waits {
		duration("resource", each.took, append(slices.Clip(common), "type:"+each.kind, "status:"+resourceStatus[each.status]))
	}
	if r.timings.failedRequests > 0 {
		errs = append(errs, client.Count("kubectl.error", int64(r.timings.failedRequests), common, 1))
	}
	if total == "all_resources" {
		for _, each := range kraneDurations {
			if took := r.timings.sum(each.phases); took > 0 {
				duration(each.metric, took, tags)
			}
		}
		deployed := slices.DeleteFunc(slices.Clone(res.Resources), func(r result.Resource) bool { return r.Action == result.Pruned || r.Action == result.Kept })
		errs = append(errs,
			client.Gauge("discover_resources.count", float64(len(deployed)), tags, 1),
			client.Gauge("priority_resources.count", float64(r.timings.predeployed), tags, 1),
			client.Event(deployEvent(res, tags)))
	}
	if err := errors.Join(append(errs, client.Close())...); err != nil {
		return fmt.Errorf("not all metrics were sent: %w", err)
	}
	return nil
}

var resourceStatus = map[result.Status]string{result.Ready: "success", result.Failed: "failure", result.TimedOut: "timeout"}

func (t *timings) sum(phases []result.Phase) (total time.Duration) {
	for _, phase := range phases {
		total += t.phases[phase]
	}
	return total
}

func metricTags(res *result.Result) []string {
	tags := []string{"namespace:" + res.Namespace, "context:" + res.Context}
	for _, key := range slices.Sorted(maps.Keys(res.NamespaceLabels)) {
		tags = append(tags, key+":"+res.NamespaceLabels[key])
	}
	return mapSlice(tags, strings.NewReplacer("|", "_", ",", "_").Replace)
}

func deployEvent(res *result.Result, tags []string) *statsd.Event {
	event := &statsd.Event{Title: "Deployment of " + res.Namespace + " succeeded", Text: countsText(res), AlertType: statsd.Success, Tags: tags}
	if res.Outcome != result.Success {
		event.Title, event.AlertType = "Deployment of "+res.Namespace+" failed", statsd.Error
	}
	return event
}

type metricsLog struct{ Stream }

func (m metricsLog) Write(packet []byte) (int, error) {
	for line := range strings.Lines(string(packet)) {
		m.print("statsd: " + strings.TrimSuffix(line, "\n") + "\n")
	}
	return len(packet), nil
}

func (metricsLog) Close() error { return nil }
