package simnode

import (
	"context"
	"fmt"
	"path"
	"regexp"
	"strings"

	corev1 "k8s.io/api/core/v1"

	"github.com/kdeploy/kdeploy/test/support/simnode/script"
)

const imageID = "sha256:0000000000000000000000000000000000000000000000000000000000000000"

var (
	validImage = regexp.MustCompile(`^([\w.-]+(:\d+)?/)?[a-z0-9]+([._/-]+[a-z0-9]+)*(:\w[\w.-]{0,127})?(@sha256:[0-9a-f]{64})?$`)
	busybox    = regexp.MustCompile(`^docker\.io/library/busybox[:@]`)
)

// pullImage reports whether the container got its image before ctx ended. Only busybox exists.
func (c *container) pullImage(ctx context.Context) bool {
	exists := busybox.MatchString(qualified(c.Image)) && !c.script.Has(script.FailPull)
	present := exists && !c.script.Has(script.FailPullOnce)
	switch {
	case !validImage.MatchString(c.Image):
		c.refuseImage(ctx, "InspectFailed", "InvalidImageName",
			fmt.Sprintf("Failed to apply default image tag %q: couldn't parse image name %[1]q: invalid reference format", c.Image))
		return false
	case present:
		c.event(corev1.EventTypeNormal, "Pulled", fmt.Sprintf("Container image %q already present on machine", c.Image))
		return true
	case c.ImagePullPolicy == corev1.PullNever:
		c.refuseImage(ctx, "ErrImageNeverPull", "ErrImageNeverPull",
			fmt.Sprintf("Container image %q is not present with pull policy of Never", c.Image))
		return false
	}

	cause := fmt.Sprintf("failed to pull and unpack image %q: failed to resolve reference %[1]q: %[1]s: not found", qualified(c.Image))
	backingOff := fmt.Sprintf("Back-off pulling image %q", c.Image)
	for backOff := firstBackOff; ; backOff = nextBackOff(backOff) {
		c.event(corev1.EventTypeNormal, "Pulling", fmt.Sprintf("Pulling image %q", c.Image))
		if exists && backOff > firstBackOff {
			c.event(corev1.EventTypeNormal, "Pulled", fmt.Sprintf("Successfully pulled image %q", c.Image))
			return true
		}
		c.event(corev1.EventTypeWarning, "Failed", fmt.Sprintf("Failed to pull image %q: %s", c.Image, cause))
		c.event(corev1.EventTypeWarning, "Failed", "Error: ErrImagePull")
		c.wait("ErrImagePull", cause)
		if !pause(ctx, backOff/speedUp/2) {
			return false
		}
		c.event(corev1.EventTypeNormal, "BackOff", backingOff)
		c.event(corev1.EventTypeWarning, "Failed", "Error: ImagePullBackOff")
		c.wait("ImagePullBackOff", backingOff+": ErrImagePull: "+cause)
		if !pause(ctx, backOff/speedUp/2) {
			return false
		}
	}
}

// refuseImage returns only when ctx ends, since trying again cannot help.
func (c *container) refuseImage(ctx context.Context, eventReason, reason, message string) {
	c.event(corev1.EventTypeWarning, eventReason, message)
	c.event(corev1.EventTypeWarning, "Failed", "Error: "+reason)
	c.wait(reason, message)
	<-ctx.Done()
}

// qualified adds the registry and the tag that an image's name leaves out.
func qualified(image string) string {
	if !strings.Contains(path.Base(image), ":") {
		image += ":latest"
	}
	switch first, _, nested := strings.Cut(image, "/"); {
	case !nested:
		return "docker.io/library/" + image
	case !strings.ContainsAny(first, ".:") && first != "localhost":
		return "docker.io/" + image
	}
	return image
}
