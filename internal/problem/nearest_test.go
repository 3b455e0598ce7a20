package problem

import "testing"

func TestNearest(t *testing.T) {
	names := []string{"branch", "db", "image_tag", "replicas", "x"}
	for word, want := range map[string]string{
		"brnach": "branch", "Branch": "branch", "imageTag": "image_tag", "replica": "replicas", "bd": "db",
		"host": "", "y": "", "": "",
	} {
		if got := Nearest(word, names); got != want {
			t.Errorf("Nearest(%q) = %q, want %q", word, got, want)
		}
	}
}
