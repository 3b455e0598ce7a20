package project_test

import (
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/kdeploy/kdeploy/test/example"
	"github.com/kdeploy/kdeploy/test/support/check"
	"github.com/kdeploy/kdeploy/test/support/harness"
)

func TestThreeCommandsGiveTwoBranchesAndAPipeline(t *testing.T) {
	h := newRepository(t)
	check.NoError(t, os.CopyFS(h.Path("k8s"), os.DirFS(mustCheckout(t)+"/examples/notes")))
	h.WriteText("k8s/cluster.yaml", "apiVersion: v1\nkind: Namespace\nmetadata: {name: notes}\n---\n"+
		"apiVersion: rbac.authorization.k8s.io/v1\nkind: ClusterRole\nmetadata: {name: notes}\n")
	h.WriteText("docker-compose.yml", "services: {web: {image: web}}\n")

	h.Kdeploy("init", "--ci", "github").Succeeds("Chose -f k8s", "ClusterRole/notes", h.Namespace+", from the kubeconfig", "Wrote kdeploy.yaml and .github/workflows/kdeploy.yml")
	tag := tagOf(t, h)
	h.Kdeploy("deploy", "--stack", "branch").Succeeds()
	git(h, "checkout", "-b", "login")
	in(t, h, "k8s").Kdeploy("deploy", "--stack", "branch", "--url-file", "../url").Succeeds()
	h.Expect("Deployment/main-"+tag+"-web", ".status.availableReplicas", "1")
	h.Expect("Deployment/login-"+tag+"-web", ".status.availableReplicas", "1")
	check.Equal(t, "the URL", read(t, h, "url"), "STACK_URL=http://login-"+tag+"-notes.example.com\n")
	sha := strings.TrimSpace(git(h, "rev-parse", "HEAD").Stdout)
	stacks := h.Kdeploy("list", "--stack", "branch", "-o", "json").Succeeds().Result().Stacks
	check.Equal(t, "the number of stacks", len(stacks), 2)
	for _, stack := range stacks {
		check.Equal(t, "the pin of "+stack.Selector, stack.Pinned, stack.Selector == "branch=main,kdeploy/app=shop-"+tag)
		check.Equal(t, "the revision", stack.Revision, sha)
	}

	h.WriteText("kdeploy.yaml", read(t, h, "kdeploy.yaml")+"# edited\n")
	h.WriteText(".gitlab-ci.yml", "# ours\n")
	edited := read(t, h, "kdeploy.yaml")
	h.Kdeploy("init").Fails("kdeploy.yaml: it exists")
	h.Kdeploy("init", "--ci", "github").Fails("nothing left to write")
	h.Kdeploy("init", "--ci", "gitlab").Succeeds("Wrote .gitlab/kdeploy.yml", "include: [.gitlab/kdeploy.yml]")
	check.Equal(t, "the files that were there", read(t, h, "kdeploy.yaml")+read(t, h, ".gitlab-ci.yml"), edited+"# ours\n")
}

func mustCheckout(t *testing.T) string {
	t.Helper()
	root, err := example.Checkout()
	check.NoError(t, err)
	return root
}

func TestInitChoosesTheApplication(t *testing.T) {
	h := harness.New(t)
	tagged := func(manifests ...*harness.Manifest) string {
		return strings.ReplaceAll(h.YAML(manifests...), "image: busybox", "image: busybox:1")
	}
	web, db := tagged(harness.Deployment("web")), tagged(harness.Deployment("db"))
	chart := func(more string) string { return "apiVersion: v2\nname: app\nversion: 1.0.0\n" + more }
	type files = map[string]string
	for name, each := range map[string]struct {
		files files
		want  []string
	}{
		"others": {files{
			"deploy/web.yaml": web, "deploy/compose.yaml": "services: {}", "deploy/skaffold.yaml": "apiVersion: skaffold/v4\nkind: Config",
			"docs/examples/all.yaml": web + "---\n" + db, "node_modules/x/k8s/all.yaml": db, ".github/workflows/ci.yml": "on: push",
		}, []string{"Chose -f deploy/web.yaml:", "-f docs/examples: 2 objects"}},
		"top":        {files{"web.yaml": web}, []string{"Chose -f web.yaml:"}},
		"all-in-one": {files{"k8s/all.yaml": web + "---\n" + db, "k8s/web.yaml": web}, []string{"Chose -f k8s/all.yaml:", "same objects: k8s/web.yaml"}},
		"spread":     {files{"k8s/web/a.yaml": web, "k8s/db/a.yaml": db, "k8s/monitoring/a.yaml": tagged(harness.Deployment("graphs"))}, []string{"Chose -f k8s/db k8s/web:"}},
		"services":   {files{"src/web/k8s/a.yaml": web, "src/db/k8s/a.yaml": db}, []string{"Chose -f src/db/k8s src/web/k8s:"}},
		"stages":     {files{"k8s/prod/a.yaml": web, "k8s/staging/a.yaml": web}, []string{"Chose -f k8s/staging:", "-f k8s/prod:"}},
		"unbuilt":    {files{"k8s/a.yaml": h.YAML(harness.Deployment("web")), "release/a.yaml": web}, []string{"Chose -f release:", "whose images have no tag"}},
		"overlays": {files{
			"k8s/base/web.yaml": web, "k8s/base/kustomization.yaml": "resources: [web.yaml]",
			"k8s/overlays/production/kustomization.yaml": "resources: [../../base]", "k8s/overlays/dev/kustomization.yaml": "namespace: dev\nresources: [../../base]",
		}, []string{"Chose -k k8s/overlays/dev:", "-k k8s/base:"}},
		"variant": {files{
			"kustomize/deployment/web.yaml": web, "kustomize/deployment/kustomization.yaml": "resources: [web.yaml]",
			"training/all.yaml":                      web + "---\n" + db,
			"kustomize/daemonset/kustomization.yaml": "bases: [../deployment]", "kustomize/old/kustomization.yaml": "bases: [../deployment]\npatches: [a.yml]",
		}, []string{"Chose -k kustomize/deployment:", "an entry of patches is plain text"}},
		"beta": {files{
			"k8s/alb.yaml": web + "---\napiVersion: extensions/v1beta1\nkind: Ingress\nmetadata: {name: web}", "k8s/plain.yaml": web,
		}, []string{"Chose -f k8s/plain.yaml:"}},
		"subchart": {files{
			"chart/Chart.yaml": chart(""), "chart/templates/web.yaml": web, "chart/values-staging.yaml": "a: 1",
			"chart/charts/db/Chart.yaml": "apiVersion: v2\nname: db\nversion: 1.0.0", "chart/charts/db/templates/db.yaml": db,
		}, []string{"Chose --chart chart --values chart/values-staging.yaml: 2 objects"}},
		"secret": {files{
			"k8s/web.yaml": tagged(harness.Deployment("web").SecretEnv("KEY", "jwt", "key")), "extras/jwt.yaml": h.YAML(harness.Secret("jwt", "key=made-up")),
			"env/jwt-prod.yaml": h.YAML(harness.Secret("jwt", "key=made-up")),
		}, []string{"Chose -f k8s extras/jwt.yaml:"}},
		"domain": {files{
			"k8s/web.yaml":     web,
			"k8s/ingress.yaml": "apiVersion: networking.k8s.io/v1\nkind: Ingress\nmetadata: {name: web}\nspec: {rules: [{host: example.com}]}",
		}, []string{"each branch gets a subdomain"}},
		"quoting": {files{"k8s: #1 [x]/web.yaml": web}, []string{"Chose -f k8s: #1 [x]:"}},
	} {
		t.Run(name, func(t *testing.T) {
			repository := in(t, h, name)
			for path, text := range each.files {
				repository.WriteText(path, text)
			}
			repository.Kdeploy("init", "staging").Succeeds(each.want...)
			repository.Kdeploy("validate", "--stack", "branch", "--branch", "login").Succeeds()
		})
	}

	beside := in(t, h, "beside")
	beside.WriteText("web.yaml", web)
	beside.Kdeploy("init", "-f", ".").Succeeds()
	beside.Kdeploy("validate", "--stack", "branch", "--branch", "login").Succeeds("1 valid object")

	broken := in(t, h, "broken")
	broken.Kdeploy("init").Fails("there are no Kubernetes manifests")
	broken.WriteText("examples/web.yaml", web)
	broken.WriteText("chart/Chart.yaml", chart("dependencies: [{name: db, version: 1.0.0}]"))
	broken.Kdeploy("init", "--ci", "github").Fails("helm dependency", "--chart chart does not load", "-f examples: 1 object")
	broken.Kdeploy("init", "default", "-f", "examples").Fails("namespace default is protected")
	entries, err := os.ReadDir(broken.Dir)
	check.NoError(t, err)
	check.Equal(t, "the files after those refusals", len(entries), 2)
	broken.WithEnv("KUBECONFIG=").Kdeploy("init", "-f", "examples").Succeeds("Chose -f examples:", "kubectl create namespace previews")
}

func TestInitBelowTheTopKeepsApplicationsApart(t *testing.T) {
	h := newRepository(t)
	h.Write("apps/web/k8s/web.yaml", harness.Deployment("web"))
	h.Write("apps/web/k8s/local.yaml", harness.ConfigMap("local"))
	h.WriteText(".gitignore", "local.yaml\n")
	dir, err := filepath.EvalSymlinks(h.Path("apps/web/k8s"))
	check.NoError(t, err)
	in(t, h, "apps/web").Kdeploy("init", "--ci", "github", "-f", dir).Succeeds("Chose -f k8s:", "CI will lack: k8s/local.yaml")
	h.Kdeploy("config", "--stack", "branch", "--project", "apps/web/kdeploy.yaml").Succeeds("kdeploy/app=shop-apps-web", "apps/web/k8s")
	check.Equal(t, "the commands that name the file", strings.Count(read(t, h, ".github/workflows/kdeploy-apps-web.yml"), "--project apps/web/kdeploy.yaml"), 4)
}
