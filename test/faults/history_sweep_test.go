package faults_test

import (
	"fmt"
	"strconv"
	"testing"

	"github.com/kdeploy/kdeploy/internal/result"
	"github.com/kdeploy/kdeploy/test/support/check"
	"github.com/kdeploy/kdeploy/test/support/harness"
	"github.com/kdeploy/kdeploy/test/support/proxy"
)

// storedStack keeps two revisions. Each changes a ConfigMap and has another of its own, beside a generated value and an autoscaled size.
type storedStack struct {
	h        *harness.H // its programs go through the proxy
	proxy    *proxy.Proxy
	password string
	newest   int
	live     int
}

func newStoredStack(t *testing.T, h *harness.H) *storedStack {
	s := &storedStack{}
	s.h, s.proxy = h.WithProxy(nil)
	s.deployNext(t)
	h.Patch("Deployment/web", "spec: {replicas: 0}", "scale")
	h.Create(harness.Object("autoscaling/v2", "HorizontalPodAutoscaler", "web").Merge("spec: {maxReplicas: 3, scaleTargetRef: {apiVersion: apps/v1, kind: Deployment, name: web}}"))
	if s.password = h.Field("Secret/db", ".data.password"); s.password == "" {
		t.Fatal("no password was generated")
	}
	return s
}

// writeNext writes the next revision, and returns the flags that deploy it.
func (s *storedStack) writeNext(t *testing.T) []string {
	s.newest++
	revision := strconv.Itoa(s.newest)
	s.h.For(t).Write("app/all.yaml", harness.Labelled(ours, harness.ConfigMap("current", "v="+revision), harness.ConfigMap("settings-"+revision),
		harness.Secret("db").Annotations("kdeploy/generate=password"), harness.Deployment("web").Does("ready").Env("REVISION="+revision))...)
	return deployArgs("--history", "2", "--current-sha", revision)
}

func (s *storedStack) deployNext(t *testing.T) {
	s.h.For(t).Run("deploy", s.writeNext(t)...).Succeeds()
	s.live = s.newest
}

// expect checks that the stack is exactly at a revision, and has lost nothing.
func (s *storedStack) expect(t *testing.T, revision int) {
	t.Helper()
	h := s.h.For(t)
	check.Equal(t, "the ConfigMaps", h.Names("ConfigMap", ours), []string{"current", fmt.Sprint("settings-", revision)})
	h.Expect("ConfigMap/current", ".data.v", strconv.Itoa(revision))
	h.Expect("Deployment/web", ".spec.template.spec.containers[0].env[0].value", strconv.Itoa(revision))
	h.Expect("Deployment/web", ".spec.replicas", "0")
	h.Expect("Secret/db", ".data.password", s.password)
	s.live = revision
}

// goodRevision is the one that the stack's history has as its last success.
func (s *storedStack) goodRevision(t *testing.T) (good result.Deploy) {
	for _, each := range s.h.For(t).Run("history", "-l", ours, "-o", "json").Succeeds().Result().History {
		if each.Result == string(result.Success) {
			good = each
		}
	}
	return good
}

func TestFaultOrKillAtEachRequestOfARollbackAndOfADeployWithHistory(t *testing.T) {
	h := harness.New(t)
	first := newStoredStack(t, h)
	first.deployNext(t)
	var cases []commandCase
	for _, verb := range []string{"deploy", "rollback"} {
		if first.proxy.Forget(); verb == "deploy" {
			first.deployNext(t)
		} else {
			first.h.Run("rollback", "-l", ours).Succeeds()
		}
		cases = append(cases, faultsAndKills(t, verb, targetsAmong(first.proxy.Requests()), 5)...)
	}
	sweep(t, h, cases, func(t *testing.T, h *harness.H) *storedStack {
		s := newStoredStack(t, h)
		s.deployNext(t)
		return s
	}, (*storedStack).meet)
}

func (s *storedStack) meet(t *testing.T, c commandCase) (fired bool) {
	h, before := s.h.For(t), s.live
	if c.verb == "rollback" {
		s.deployNext(t)
		_, fired = c.inflict(t, h, s.proxy, "-l", ours)
		// A rollback that was recorded as a success is over, whatever became of its program, and another would undo it.
		if good := s.goodRevision(t); good.Revision != strconv.Itoa(before) {
			h.Run("rollback", "-l", ours).Succeeds()
		}
		s.expect(t, before)
		return fired
	}

	flags := s.writeNext(t)
	out, fired := c.inflict(t, h, s.proxy, flags...)
	if out.Code != 0 && s.goodRevision(t).Revision == strconv.Itoa(before) {
		h.Run("rollback", "-l", ours, "--dry-run", "--to", strconv.Itoa(s.goodRevision(t).Number)).Succeeds()
	}
	if out.Code != 0 || len(out.Result().Warnings) > 0 {
		h.Run("deploy", flags...).Succeeds()
	}
	s.expect(t, s.newest)
	check.Equal(t, "the number of stored revisions", len(h.Names("Secret", "kdeploy/history")), 2)
	h.Run("rollback", "-l", ours).Succeeds()
	s.expect(t, before)
	return fired
}
