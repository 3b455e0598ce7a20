package report

import (
	"fmt"
	"slices"
	"strings"

	"github.com/kdeploy/kdeploy/internal/result"
)

var statusWords = map[result.Status]string{result.Failed: "failed", result.TimedOut: "timed out", result.Waiting: "is not ready"}

func unhealthy(resource result.Resource) bool { return statusWords[resource.Status] != "" }

func diagnosisHeadline(resource result.Resource) string {
	return withReason(resource.String()+" "+statusWords[resource.Status], resource.Message)
}

// diagnosisDetails returns an unhealthy object's notes, events and logs, as indented lines.
func diagnosisDetails(resource result.Resource) []string {
	lines := slices.Clone(resource.Notes)
	if len(resource.Events) > 0 {
		lines = append(lines, "Events:")
	}
	for _, event := range resource.Events {
		lines = append(lines, "  "+event)
	}
	for _, log := range resource.Logs {
		title := fmt.Sprintf("Log of container %s in pod %s", log.Container, log.Pod)
		if log.Previous {
			title += ", before its last restart"
		}
		if len(log.Lines) == 0 {
			lines = append(lines, title+": empty")
			continue
		}
		lines = append(lines, title+":")
		for _, line := range log.Lines {
			lines = append(lines, strings.TrimRight("  | "+line, " "))
		}
	}
	return lines
}

func (p *page) diagnosis(resource result.Resource) {
	if !unhealthy(resource) {
		return
	}
	p.linef("\n%s", p.paint(bad, diagnosisHeadline(resource)))
	for _, line := range diagnosisDetails(resource) {
		p.linef("  %s", line)
	}
}
