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

func tell(ctx context.Context, s *stage) error {
	s.say("First, the resources that all branches share.")
	s.show(ctx, 0, "deploy", "-f deploy/shared --selector shared-resource=true")
	shared := s.look(ctx, "shared-resource=true")
	s.claim("the shared settings and Service exist", shared.has("ConfigMap/settings") && shared.has("Service/payments"))

	s.say("Two branches in the same namespace. For each: its ejson secrets, a database, a migration, then the application.")
	for _, branch := range []string{"main", "login"} {
		s.show(ctx, 0, "deploy", "-f deploy/branch --selector branch="+branch)
		stack := s.look(ctx, "branch="+branch)
		s.claim(branch+" has its decrypted Secret, has migrated, and has two web pods available",
			stack.field("Secret/"+branch+"-db", "data", "password") == base64.StdEncoding.EncodeToString([]byte(example.Password)) &&
				stack.field("Job/"+branch+"-migrate", "status", "succeeded") == "1" &&
				stack.field("Deployment/"+branch+"-web", "status", "availableReplicas") == "2")
		s.print("")
	}
	main := s.look(ctx, "branch=main")
	othersUntouched := func() bool {
		return main.same(s.look(ctx, "branch=main")) && shared.same(s.look(ctx, "shared-resource=true"))
	}

	s.print("# A slip: the shared folder with a branch's selector. Its labels do not match, so it is refused.")
	const slip = "-f deploy/shared --selector branch=login"
	before := s.look(ctx, "")
	s.show(ctx, 1, "deploy", slip)
	refusal := s.ask(ctx, "deploy", slip)
	s.claim("the mismatch was refused, and nothing changed",
		refusal.Refused && strings.Contains(refusal.Errors.Error(), "does not match") && before.same(s.look(ctx, "")))

	s.say("The login branch drops its worker. The deploy prunes that one, and not main's.")
	s.remove("deploy/branch/worker.yaml.tmpl")
	s.show(ctx, 0, "deploy", deployLogin)
	after := s.look(ctx, "")
	s.claim("login-worker alone has gone, and the other stacks are untouched",
		!after.has("Deployment/login-worker") && len(after) == len(before)-1 && othersUntouched())

	s.say("What would a third replica change?")
	s.show(ctx, 0, "diff", deployLogin+" --bindings replicas=3")
	plan := s.ask(ctx, "diff", deployLogin+" --bindings replicas=3")
	s.claim("the diff shows the change, and nothing was written",
		slices.ContainsFunc(plan.Resources, func(r result.Resource) bool { return strings.Contains(r.Diff, "+  replicas: 3") }) && after.same(s.look(ctx, "")))

	s.say("Restart one branch.")
	s.show(ctx, 0, "restart", "--selector branch=login")
	const web = "Deployment/login-web"
	restarted := s.look(ctx, "")
	s.claim("login-web has a new set of pods, and the other stacks are untouched",
		restarted.field(web, "spec", "template") != after.field(web, "spec", "template") &&
			restarted.field(web, "status", "updatedReplicas") == "2" && othersUntouched())

	s.say("What lives in this namespace?")
	s.show(ctx, 0, "list", "")
	s.claim("there are three stacks", len(s.ask(ctx, "list", "").Stacks) == 3)

	s.say("The branch is merged. Removing its stack needs no templates.")
	s.show(ctx, 0, "destroy", "--selector branch=login --yes")
	s.claim("login has gone, and the other stacks are untouched",
		len(s.look(ctx, "branch=login")) == 0 && len(s.ask(ctx, "list", "").Stacks) == 2 && othersUntouched())
	return s.err
}
