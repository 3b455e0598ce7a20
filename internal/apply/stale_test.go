package apply

import "testing"

func TestIsLatestAgreesWithTheServersDefault(t *testing.T) {
	for image, want := range map[string]bool{
		"busybox": true, "busybox:latest": true, "example.com:5000/team/app": true, "app:latest@sha256:00": true,
		"busybox:1": false, "example.com:5000/app:1": false, "app@sha256:00": false,
	} {
		if got := isLatest(image); got != want {
			t.Errorf("isLatest(%q) = %t, want %t", image, got, want)
		}
	}
}
