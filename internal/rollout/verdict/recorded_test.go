package verdict

import (
	"strings"
	"testing"
	"time"

	"github.com/kdeploy/kdeploy/internal/result"
)

// expect checks a verdict's status, and that its message or notes say something.
func expect(t *testing.T, got Verdict, status result.Status, says string) {
	t.Helper()
	text := got.Summary() + "\n" + strings.Join(got.Notes, "\n")
	if got.Status != status || !strings.Contains(text, says) {
		t.Errorf("got %s: %s\nwant %s, saying %q", got.Status, text, status, says)
	}
}

func TestRecordedRollouts(t *testing.T) {
	const s = time.Second
	for _, c := range []struct {
		recording  string
		generation int64
		hidden     []string
		status     result.Status
		says       string
		within     time.Duration
	}{
		{recording: "healthy", status: result.Ready, says: "1 of 1 replicas available", within: 15 * s},
		{recording: "healthy", hidden: []string{"Pod", "ReplicaSet", "Event"}, status: result.Ready, within: 15 * s},
		{recording: "zero", status: result.Ready, says: "0 replicas", within: 5 * s},
		{recording: "paused", status: result.Ready, says: "paused"},
		{recording: "one-restart", status: result.Ready, within: 20 * s},
		{recording: "late-secret", status: result.Ready, within: 40 * s},
		{recording: "late-volume", status: result.Ready, within: 40 * s},
		// The kubelet reports this one as ready for a second before each crash.
		{recording: "crash-late", status: result.Failed, says: "crash loop", within: 30 * s},
		{recording: "crash", status: result.Failed, says: "container app is in a crash loop (CrashLoopBackOff, 2 restarts): it ended with exit code 3", within: 30 * s},
		{recording: "crash", generation: 2, status: result.Ready, within: 10 * s},
		{recording: "init-crash", status: result.Failed, says: "init container setup is in a crash loop", within: 30 * s},
		{recording: "oom", status: result.Failed, says: "OOMKilled", within: 30 * s},
		{recording: "cannot-start", status: result.Failed, says: `exec: "/absent"`, within: 30 * s},
		{recording: "invalid-image", status: result.Failed, says: "InvalidImageName", within: 10 * s},
		{recording: "bad-image", status: result.Failed, says: "cannot pull image localhost/absent:1", within: 45 * s},
		{recording: "never-pull", status: result.Failed, says: "ErrImageNeverPull", within: 30 * s},
		{recording: "env-secret", status: result.Failed, says: `secret "absent" not found`, within: 40 * s},
		{recording: "env-key", status: result.Failed, says: "couldn't find key absent", within: 40 * s},
		{recording: "volume-secret", status: result.Failed, says: `secret "absent" not found`, within: 40 * s},
		{recording: "volume-key", status: result.Failed, says: "non-existent config key", within: 40 * s},
		{recording: "quota", status: result.Failed, says: "exceeded quota", within: 30 * s},
		{recording: "quota", hidden: []string{"Pod", "ReplicaSet", "Event"}, status: result.Failed, says: "exceeded quota", within: 30 * s},
		{recording: "admission", status: result.Failed, says: "violates PodSecurity", within: 30 * s},
		{recording: "no-account", status: result.Failed, says: `serviceaccount "absent" not found`, within: 30 * s},
		// One replica with maxUnavailable 1: the Deployment calls itself Available throughout.
		{recording: "never-ready", status: result.TimedOut, says: "readiness probe: HTTP GET /health on port 8080", within: 45 * s},
		{recording: "never-ready", generation: 2, status: result.Ready, within: 10 * s},
		{recording: "unschedulable", status: result.TimedOut, says: "didn't match Pod's node affinity", within: 11 * time.Minute},

		{recording: "set-crash", status: result.Failed, says: "crash loop", within: 30 * s},
		{recording: "set-ondelete", generation: 2, status: result.Ready, says: "OnDelete", within: s},
		{recording: "set-partition", status: result.Ready, says: "2 of 2", within: 15 * s},
		{recording: "set-partition", generation: 2, status: result.Ready, says: "partition 1 holds back the rest", within: 10 * s},
		{recording: "quota-set", status: result.Failed, says: "exceeded quota", within: 30 * s},
		{recording: "daemon", status: result.Ready, says: "1 of 1 pods ready", within: 15 * s},
		{recording: "daemon", generation: 2, status: result.Ready, within: 10 * s},
		{recording: "daemon-crash", status: result.Failed, says: "crash loop", within: 30 * s},
		{recording: "quota-daemon", status: result.Failed, says: "exceeded quota", within: 30 * s},

		{recording: "job-ok", status: result.Ready, says: "completed", within: 15 * s},
		{recording: "job-ttl", status: result.Ready, says: "completed", within: 15 * s},
		{recording: "job-fail", status: result.Failed, says: "exit code 3", within: 20 * s},
		{recording: "job-onfailure", status: result.Failed, says: "BackoffLimitExceeded", within: 30 * s},
		{recording: "job-suspended", status: result.Ready, says: "suspended"},
		{recording: "quota-job", status: result.Failed, says: "exceeded quota", within: 35 * s},
		{recording: "pod-ok", status: result.Ready, says: "completed", within: 10 * s},
		{recording: "pod-fail", status: result.Failed, says: "exit code 3", within: 10 * s},
		{recording: "pod-cannot-start", status: result.Failed, says: "StartError", within: 10 * s},

		{recording: "deferred", hidden: []string{"StorageClass"}, status: result.Ready, says: "first pod", within: 5 * s},
		{recording: "deferred", hidden: []string{"StorageClass", "Event"}, status: result.TimedOut, within: 5 * time.Minute},
		{recording: "no-class", status: result.TimedOut, says: "StorageClass absent does not exist", within: 5 * time.Minute},
		{recording: "no-volume", status: result.TimedOut, says: "not bound", within: 5 * time.Minute},
		{recording: "scale-zero", status: result.Ready, says: "0 replicas", within: 20 * s},
		{recording: "scale-healthy", status: result.Ready, says: "no metrics server", within: 20 * s},
		{recording: "scale-absent", status: result.Failed, says: "FailedGetScale", within: time.Minute},
		{recording: "budget", status: result.Ready, within: 5 * s},
		{recording: "small", status: result.Ready, says: "in effect", within: 5 * s},
	} {
		t.Run(c.recording, func(t *testing.T) {
			w := recording(t, c.recording)
			w.hidden = c.hidden
			got, took := w.await(c.generation)
			expect(t, got, c.status, c.says)
			if took > c.within {
				t.Errorf("the verdict came %s into the recording, want at most %s", took, c.within)
			}
		})
	}
}

func TestCrashNamesItsPodAndExitCode(t *testing.T) {
	got, _ := recording(t, "crash").await(1)
	if got.SamplePod == nil || got.ReplicaSet == nil || got.ExitCode == nil || *got.ExitCode != 3 {
		t.Errorf("got pod %v, set %v and exit code %v", got.SamplePod != nil, got.ReplicaSet, got.ExitCode)
	}
}
