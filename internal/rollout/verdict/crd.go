package verdict

func crd(subject Subject, _ View) Verdict {
	all := conditionsOf(subject.Object)
	switch names := all.find("NamesAccepted"); {
	case names.isFalse():
		return failed("its names are not accepted: %s", names.reasonAndMessage())
	case names.isTrue() && all.find("Established").isTrue():
		return ready("established")
	}
	return waiting("not yet established")
}
