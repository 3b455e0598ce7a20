package main

import (
	"context"
	"encoding/base64"
	"slices"
	"strings"

	"github.com/kdeploy/kdeploy/internal/result"
	"github.com/kdeploy/kdeploy/test/example"
)

const deployLogin = "-f deploy/branch --selector branch=login"

func runSteps(ctx context.Context, r *runner) error {
	r.say("First, the resources that all branches share.")
	r.show(ctx, 0, "deploy", "-f deploy/shared --selector shared-resource=true")
	shared := r.list(ctx, "shared-resource=true")
	r.verify("the shared settings and Service exist", shared.has("ConfigMap/settings") && shared.has("Service/payments"))

	r.say("Two branches in the same namespace. For each: its ejson secrets, a database, a migration, then the application.")
	for _, branch := range []string{"main", "login"} {
		r.show(ctx, 0, "deploy", "-f deploy/branch --selector branch="+branch)
		stack := r.list(ctx, "branch="+branch)
		r.verify(branch+" has its decrypted Secret, has migrated, and has two web pods available",
			stack.field("Secret/"+branch+"-db", "data", "password") == base64.StdEncoding.EncodeToString([]byte(example.Password)) &&
				stack.field("Job/"+branch+"-migrate", "status", "succeeded") == "1" &&
				stack.field("Deployment/"+branch+"-web", "status", "availableReplicas") == "2")
		r.print("")
	}
	main := r.list(ctx, "branch=main")
	othersUntouched := func() bool {
		return main.same(r.list(ctx, "branch=main")) && shared.same(r.list(ctx, "shared-resource=true"))
	}

	r.print("# A mistake: the shared folder with a branch's selector. Its labels do not match, so it is refused.")
	const mistake = "-f deploy/shared --selector branch=login"
	before := r.list(ctx, "")
	r.show(ctx, 1, "deploy", mistake)
	refusal := r.query(ctx, "deploy", mistake)
	r.verify("the mismatch was refused, and nothing changed",
		refusal.Refused && strings.Contains(refusal.Errors.Error(), "does not match") && before.same(r.list(ctx, "")))

	r.say("The login branch drops its worker. The deploy prunes that one, and not main's.")
	r.remove("deploy/branch/worker.yaml.tmpl")
	r.show(ctx, 0, "deploy", deployLogin)
	after := r.list(ctx, "")
	r.verify("login-worker alone has gone, and the other stacks are untouched",
		!after.has("Deployment/login-worker") && len(after) == len(before)-1 && othersUntouched())

	r.say("What would a third replica change?")
	r.show(ctx, 0, "diff", deployLogin+" --bindings replicas=3")
	plan := r.query(ctx, "diff", deployLogin+" --bindings replicas=3")
	r.verify("the diff shows the change, and nothing was written",
		slices.ContainsFunc(plan.Resources, func(each result.Resource) bool { return strings.Contains(each.Diff, "+  replicas: 3") }) && after.same(r.list(ctx, "")))

	r.say("Restart one branch.")
	r.show(ctx, 0, "restart", "--selector branch=login")
	const web = "Deployment/login-web"
	restarted := r.list(ctx, "")
	r.verify("login-web has a new set of pods, and the other stacks are untouched",
		restarted.field(web, "spec", "template") != after.field(web, "spec", "template") &&
			restarted.field(web, "status", "updatedReplicas") == "2" && othersUntouched())

	r.say("What lives in this namespace?")
	r.show(ctx, 0, "list", "")
	r.verify("there are three stacks", len(r.query(ctx, "list", "").Stacks) == 3)

	r.say("The branch is merged. Removing its stack needs no templates.")
	r.show(ctx, 0, "destroy", "--selector branch=login --yes")
	r.verify("login has gone, and the other stacks are untouched",
		len(r.list(ctx, "branch=login")) == 0 && len(r.query(ctx, "list", "").Stacks) == 2 && othersUntouched())
	return r.err
}
