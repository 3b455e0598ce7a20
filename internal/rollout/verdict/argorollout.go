package verdict

import (
	"fmt"
	"strconv"
	"time"

	"github.com/kdeploy/kdeploy/internal/duration"
	"github.com/kdeploy/kdeploy/internal/kube"
)

// rolloutLimit outlasts an Argo Rollout's default progress deadline, after which it is Degraded.
const rolloutLimit = 15 * time.Minute

// rolloutPause says why an Argo Rollout is not awaited: it waits for a person, or pauses for longer than its limit.
// It reaches a pause only once the pods of the steps before are available.
func rolloutPause(subject Subject) string {
	spec, status := kube.MapAt(subject.Object.Object, "spec"), kube.MapAt(subject.Object.Object, "status")
	if status["phase"] != "Paused" {
		return ""
	}
	if spec["paused"] == true {
		return "is paused, so it is not fully rolled out"
	}
	where, timed, pauses := "before its cutover", false, time.Duration(0)
	if blueGreen := kube.MapAt(spec, "strategy", "blueGreen"); blueGreen != nil {
		pauses = pauseLength(blueGreen["autoPromotionSeconds"])
		timed = blueGreen["autoPromotionEnabled"] != false
	} else {
		steps := kube.ItemsAt(spec, "strategy", "canary", "steps")
		current, _ := status["currentStepIndex"].(int64)
		where = fmt.Sprintf("at canary step %d of %d", current+1, len(steps))
		for i, step := range steps {
			length := kube.MapAt(step, "pause")["duration"]
			pauses += pauseLength(length)
			timed = timed || int64(i) == current && length != nil
		}
	}
	limit, annotated := annotatedLimit(subject)
	if !annotated {
		limit = rolloutLimit
	}
	switch {
	case !timed:
		return "is paused " + where + " until someone promotes it, so it is not fully rolled out"
	case pauses >= limit:
		return "is paused " + where + ", and not awaited because its pauses take " + duration.Format(pauses) +
			"; to wait for them, give it a longer kdeploy/timeout-override"
	}
	return ""
}

// pauseLength reads a number of seconds, or a duration such as 5m.
func pauseLength(value any) time.Duration {
	text := fmt.Sprint(value)
	if seconds, err := strconv.Atoi(text); err == nil {
		return time.Duration(seconds) * time.Second
	}
	length, _ := time.ParseDuration(text) // the controller reports a bad one
	return length
}
