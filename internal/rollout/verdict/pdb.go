package verdict

func pdb(subject Subject, _ View) Verdict {
	if observed, _ := observedGeneration(subject.Object); observed < subject.Object.GetGeneration() {
		return generationNotObserved(subject.Object.GetGeneration())
	}
	return ready("in effect")
}
