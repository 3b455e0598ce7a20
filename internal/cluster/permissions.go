package cluster

import (
	"context"
	"encoding/json"
	"sync"

	authorizationv1 "k8s.io/api/authorization/v1"
)

// Permissions asks the server what the user may do, each question once. It is safe for concurrent use.
type Permissions struct {
	client  *Client
	answers sync.Map // from question to a func() bool
}

type question struct {
	verb string
	kind Kind
	name string
}

// Permissions returns an empty set of answers.
func (c *Client) Permissions() *Permissions { return &Permissions{client: c} }

// Deny reports whether the server says that the user may not do this to the named object.
// If it does not say, the request itself will show.
func (p *Permissions) Deny(ctx context.Context, verb string, kind Kind, name string) bool {
	// One question usually settles a whole kind. A Role can also name single objects.
	return p.deny(ctx, question{verb, kind, ""}) && p.deny(ctx, question{verb, kind, name})
}

func (p *Permissions) deny(ctx context.Context, q question) bool {
	answer, _ := p.answers.LoadOrStore(q, sync.OnceValue(func() bool {
		review := authorizationv1.SelfSubjectAccessReview{Spec: authorizationv1.SelfSubjectAccessReviewSpec{ResourceAttributes: &authorizationv1.ResourceAttributes{
			Verb: q.verb, Group: q.kind.Group, Resource: q.kind.Plural, Namespace: p.client.NamespaceFor(q.kind), Name: q.name,
		}}}
		body, _ := json.Marshal(review) // an API type always encodes
		request := p.client.request("POST", authorizationv1.SchemeGroupVersion.WithResource("selfsubjectaccessreviews"), "")
		answer, err := decode[authorizationv1.SelfSubjectAccessReview](FewRetries(ctx), request.SetHeader("Content-Type", "application/json").Body(body))
		return err == nil && answer.Kind == "SelfSubjectAccessReview" && !answer.Status.Allowed && answer.Status.EvaluationError == ""
	}))
	return answer.(func() bool)()
}
