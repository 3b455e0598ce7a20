package lease

import (
	"testing"
	"time"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
)

func TestDeployedAtIsByTheServersClock(t *testing.T) {
	second := time.Date(2026, 1, 1, 0, 0, 0, 0, time.UTC)
	const fraction = 300 * time.Millisecond
	for deployerAhead, want := range map[time.Duration]time.Duration{0: fraction, time.Hour: time.Second, -time.Hour: 0} {
		var l Lease
		now := second.Add(fraction + deployerAhead)
		l.Renew(now, nil)
		l.object.Spec.RenewTime = &metav1.MicroTime{Time: now}
		l.object.ManagedFields = []metav1.ManagedFieldsEntry{{Manager: fieldManager, Time: &metav1.Time{Time: second}}}
		if got := l.DeployedAt().Sub(second); got != want {
			t.Errorf("with the deployer %s ahead, the deploy is %s into its second, want %s", deployerAhead, got, want)
		}
	}
}
