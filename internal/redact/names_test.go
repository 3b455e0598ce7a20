package redact

import "testing"

func TestNamesAreNotMasked(t *testing.T) {
	var r Redactor
	for _, value := range []string{"admin", "postgres", "Secret", "a-long-generated-password", "Hunter2"} {
		r.Add(value)
	}
	r.AddName("Secret", "db-admin-secret")
	r.AddName("Service", "postgres")
	r.AddName("Secret", "a-long-generated-password")
	r.AddName("Secret", "api-Hunter2")
	r.AddName("Pod", "admin-web")
	for text, want := range map[string]string{
		"in pod admin-web_staging(5d93), as admin_web": "in pod admin-web_staging(5d93), as [redacted]_web",
		"Secret/db-admin-secret: user admin":           "Secret/db-admin-secret: user [redacted]",
		"it needs db-admin-secret.":                    "it needs db-admin-secret.",
		`Service/postgres, or services "postgres"`:     `Service/postgres, or services "postgres"`,
		`password=postgres, for user "postgres"`:       `password=[redacted], for user "[redacted]"`,
		"db-admin-secret-2 and Secret/other-admin":     "db-[redacted]-secret-2 and [redacted]/other-[redacted]",
		"Secret/a-long-generated-password is invalid":  "Secret/[redacted] is invalid",
		"Secret/api-Hunter2":                           "Secret/api-[redacted]",
	} {
		if got := r.Mask(text); got != want {
			t.Errorf("%s is shown as %s, want %s", text, got, want)
		}
	}
}
