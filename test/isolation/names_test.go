package isolation_test

import (
	"testing"

	"github.com/kdeploy/kdeploy/internal/result"
	"github.com/kdeploy/kdeploy/test/support/check"
	"github.com/kdeploy/kdeploy/test/support/harness"
)

func TestStackCannotChangeItsName(t *testing.T) {
	t.Parallel()
	app := func() objects {
		return objects{harness.ConfigMap("settings"), harness.Secret("key").Annotations("kdeploy/lifecycle=data")}
	}
	for name, c := range map[string]struct {
		first, then     []string
		remedy, renamed string
	}{
		"--isolate is added":   {nil, []string{"--isolate"}, "leave out --isolate", "Secret/a-key"},
		"--isolate is dropped": {[]string{"--isolate"}, nil, "pass --isolate --name a", "Secret/key"},
		"--name is added":      {[]string{"--isolate"}, []string{"--isolate", "--name", "x"}, "pass --isolate --name a", "Secret/x-key"},
		"--name is changed":    {[]string{"--isolate", "--name", "x"}, []string{"--isolate", "--name", "y"}, "pass --isolate --name x", "Secret/y-key"},
		"--name is dropped":    {[]string{"--isolate", "--name", "x"}, []string{"--isolate"}, "pass --isolate --name x", "Secret/a-key"},
	} {
		t.Run(name, func(t *testing.T) {
			h := harness.New(t)
			rename := func() *harness.Output { return plain(h, "a", app(), c.then...) }
			plain(h, "a", app(), c.first...).Succeeds()
			refuses(t, h, rename, "would rename its objects", c.remedy)
			run(h, "diff", "a", app(), append(c.then, "--fill-labels")...).Has(c.remedy)
			destroy(h, "a").Succeeds()
			refuses(t, h, rename, c.remedy)
			plain(h, "a", app(), c.first...).Succeeds()
			destroy(h, "a", "--delete-data").Succeeds()
			rename().Succeeds()
			h.Present(c.renamed)
		})
	}
}

func TestNameIsKeptByAStatefulSetsLeftoverPVCs(t *testing.T) {
	h := harness.New(t)
	isolated(h, "a", objects{database("db", "data", 1)}, "--no-verify-result").Succeeds()
	h.Await("PersistentVolumeClaim/data-a-db-0", ".metadata.labels.branch", "a")
	destroy(h, "a").Succeeds()
	refuses(t, h, func() *harness.Output { return isolated(h, "a", objects{database("db", "data", 0)}, "--name", "x") }, "pass --isolate --name a")
	warns(t, isolated(h, "a", objects{database("db", "data", 0)}))
}

func TestNameIsKeptWhenTheLeaseIsLost(t *testing.T) {
	h := harness.New(t)
	app := func() objects { return objects{harness.ConfigMap("settings")} }
	isolated(h, "a", app()).Succeeds()
	h.Kubectl("delete", "leases", "--all").Succeeds()
	refuses(t, h, func() *harness.Output { return isolated(h, "a", app(), "--name", "x") }, "pass --isolate --name a")
	refuses(t, h, func() *harness.Output { return plain(h, "a", app()) }, "pass --isolate --name a")
	isolated(h, "a", app()).Succeeds().Did(result.Unchanged, "ConfigMap/a-settings")
	refuses(t, h, func() *harness.Output { return plain(h, "a", app()) }, "pass --isolate --name a")
}

func TestSharedObjectIsOneForAllBranches(t *testing.T) {
	h := harness.New(t)
	app := func() objects {
		return objects{idle("web").ConfigEnv("settings"), service("web"), harness.ConfigMap("settings"), idle("db"), service("db")}
	}
	share := []string{"--share", "ConfigMap/settings", "--share", "deploy/db", "--share", "svc/db"}
	for _, branch := range []string{"a", "b"} {
		isolated(h, branch, app(), share...).Succeeds()
		h.Expect("Deployment/"+branch+"-web", containerPath+".envFrom[0].configMapRef.name", "settings")
		expectAliases(t, h, templateOf(h, "Deployment/"+branch+"-web"), branch, "web")
	}
	check.Equal(t, "Services", h.Names("Service", ""), []string{"a-web", "b-web", "db"})
	h.Expect("Service/db", ".spec.selector", `{"app":"db"}`)
	h.Expect("Deployment/db", ".metadata.generation", "1")
	expectAliases(t, h, templateOf(h, "Deployment/db"), "a")
	destroy(h, "a").Succeeds().Did(result.Pruned, "Deployment/a-web", "Service/a-web")
	h.Present("ConfigMap/settings", "Deployment/db", "Service/db")

	refuses(t, h, func() *harness.Output { return isolated(h, "c", app(), "--share", "Deployment/web") }, "Deployment/web", "ConfigMap/settings")
	refuses(t, h, func() *harness.Output { return isolated(h, "c", app(), "--share", "ConfigMap/setings") }, "did you mean ConfigMap/settings?")
}

func TestPublicHostsAreEachBranchsOwn(t *testing.T) {
	h := harness.New(t)
	deploy := func(branch, host string, flags ...string) *harness.Output {
		app := objects{ingress("web", host), service("web"), harness.ConfigMap("settings", "API=https://"+host+"/api")}
		return isolated(h, branch, app, append(flags, "--no-verify-result")...)
	}
	expectHost := func(branch, host string) {
		h.Expect("Ingress/"+branch+"-web", ".spec.rules[0].host", host)
		h.Expect("Ingress/"+branch+"-web", ".spec.rules[0].http.paths[0].backend.service.name", branch+"-web")
		h.Expect("ConfigMap/"+branch+"-settings", ".data.API", "https://"+host+"/api")
	}
	deploy("a", "shop.example.com").Succeeds()
	expectHost("a", "a-shop.example.com")
	refuses(t, h, func() *harness.Output { return deploy("b", "example.com") }, "would be someone else's", "--host-pattern")
	deploy("b", "example.com", "--host-pattern", "{name}.{host}").Succeeds()
	expectHost("b", "b.example.com")
}

func TestNamesThatCollideAfterRenamingAreRefused(t *testing.T) {
	h := harness.New(t)
	refuses(t, h, func() *harness.Output {
		return isolated(h, "a", objects{harness.ConfigMap("settings"), harness.ConfigMap("a-settings")}, "--share", "ConfigMap/a-settings")
	}, "app.yaml", "a-settings")
	refuses(t, h, func() *harness.Output {
		return isolated(h, "a", objects{harness.ConfigMap("settings").Merge("metadata: {namespace: one}"), harness.ConfigMap("settings").Merge("metadata: {namespace: two}")})
	}, "app.yaml", "settings")

	isolated(h, "fix", objects{harness.ConfigMap("api-db")}).Succeeds()
	refuses(t, h, func() *harness.Output { return isolated(h, "fix-api", objects{harness.ConfigMap("db")}, "--no-strict") }, "ConfigMap/fix-api-db", "branch=fix")
}

func TestIsolationFlagsAreChecked(t *testing.T) {
	h := harness.New(t)
	h.Write("app.yaml", harness.ConfigMap("settings"))
	before := h.Snapshot("")
	for want, flags := range map[string][]string{
		"--name only applies":         {"-l", "branch=a", "--name", "x"},
		"--share only applies":        {"-l", "branch=a", "--share", "ConfigMap/settings"},
		"--host-pattern only applies": {"-l", "branch=a", "--host-pattern", "{name}.{host}"},
		"--run-tests only applies":    {"-l", "branch=a", "--run-tests"},
		"--isolate needs a selector":  {"--isolate"},
		"--no-strict":                 {"-l", "branch=a", "--isolate", "--strict", "--no-strict"},
		"lacks {name}":                {"-l", "branch=a", "--isolate", "--host-pattern", "x.{host}"},
		`"Big_Name" cannot start`:     {"-l", "branch=a", "--isolate", "--name", "Big_Name"},
		"KIND/NAME":                   {"-l", "branch=a", "--isolate", "--share", "nothing"},
	} {
		h.Run("deploy", append([]string{"-f", "app.yaml"}, flags...)...).Fails(want)
	}
	before.Unchanged()
}

func TestBranchThatStartsWithADigitCanBeIsolated(t *testing.T) {
	h := harness.New(t)
	isolated(h, "123-login", objects{service("web")}).Succeeds()
	check.Equal(t, "Services", len(h.Names("Service", "branch=123-login")), 1)
}

func TestNameIsKeptAfterAFirstDeployThatFailed(t *testing.T) {
	h := harness.New(t)
	app := func() objects { return objects{harness.ConfigMap("settings"), harness.Task("migrate").Does("exit 1")} }
	isolated(h, "a", app(), "--name", "x").Fails("exit code 1")
	refuses(t, h, func() *harness.Output { return isolated(h, "a", app()) }, "pass --isolate --name x")
	h.Kubectl("delete", "leases", "--all").Succeeds()
	refuses(t, h, func() *harness.Output { return isolated(h, "a", app()) }, "give --isolate and --name as its last deploy did")
}

func TestStackWithNoRecordCannotBecomeIsolated(t *testing.T) {
	h := harness.New(t)
	app := func() objects { return objects{harness.ConfigMap("settings")} }
	plain(h, "a", app()).Succeeds()
	h.Kubectl("delete", "leases", "--all").Succeeds()
	refuses(t, h, func() *harness.Output { return isolated(h, "a", app()) }, "leave out --isolate")
	plain(h, "a", objects{harness.ConfigMap("other")}).Succeeds().Did(result.Pruned, "ConfigMap/settings")
}
