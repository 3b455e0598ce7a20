package verdict

import (
	"fmt"

	corev1 "k8s.io/api/core/v1"
	storagev1 "k8s.io/api/storage/v1"
	"k8s.io/utils/ptr"
)

func pvc(c *corev1.PersistentVolumeClaim, _ Subject, view View) Verdict {
	name := c.Spec.StorageClassName
	if legacy, found := c.Annotations[corev1.BetaStorageClassAnnotation]; found {
		name = &legacy
	}
	bindsLater, pending := ready("binds when its first pod starts"), waiting("not bound to a volume")
	switch {
	case c.Status.Phase == corev1.ClaimBound:
		return boundPVC(c)
	case c.Status.Phase == corev1.ClaimLost:
		return failed("has lost its volume %s", c.Spec.VolumeName)
	case c.Spec.VolumeName != "" || (name != nil && *name == ""):
		return pending
	case c.Annotations["volume.kubernetes.io/selected-node"] != "":
		return bindsLater
	}
	classes, known := view.StorageClasses()
	if !known {
		// A user limited to a namespace cannot list StorageClasses, but this event shows the binding mode.
		if len(view.Events(c.UID, "WaitForFirstConsumer")) > 0 {
			return bindsLater
		}
		return pending
	}
	class := classOf(name, classes)
	switch {
	case class == nil && name == nil:
		pending.Notes = []string{"it names no StorageClass, and the cluster has no default"}
	case class == nil:
		pending.Notes = []string{fmt.Sprintf("StorageClass %s does not exist", *name)}
	case ptr.Deref(class.VolumeBindingMode, "") == storagev1.VolumeBindingWaitForFirstConsumer:
		return bindsLater
	}
	return pending
}

// boundPVC does not wait for an expansion, which may need a pod of a later wave to mount the volume.
func boundPVC(c *corev1.PersistentVolumeClaim) Verdict {
	has, wants := c.Status.Capacity.Storage(), c.Spec.Resources.Requests.Storage()
	if !has.IsZero() && has.Cmp(*wants) < 0 {
		return unverified("bound, but its volume has not yet been expanded from %s to %s", has, wants)
	}
	return ready("bound")
}

// classOf finds the named class, or with no name the newest default, as Kubernetes does.
func classOf(name *string, classes []*storagev1.StorageClass) (found *storagev1.StorageClass) {
	for _, class := range classes {
		if name != nil && class.Name == *name {
			return class
		}
		isDefault := class.Annotations["storageclass.kubernetes.io/is-default-class"] == "true"
		if name == nil && isDefault && (found == nil || found.CreationTimestamp.Before(&class.CreationTimestamp)) {
			found = class
		}
	}
	return found
}
