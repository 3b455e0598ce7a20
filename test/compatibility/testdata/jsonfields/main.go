// Command jsonfields prints the path and JSON type of every field of the result.
// The tests run it in the last release's source tree too, so it uses nothing but result.Result.
package main

import (
	"cmp"
	"fmt"
	"reflect"
	"strings"
	"time"

	"github.com/kdeploy/kdeploy/internal/result"
)

func main() { describe("", reflect.TypeFor[result.Result]()) }

func describe(path string, t reflect.Type) {
	switch {
	case t == reflect.TypeFor[time.Time]():
		fmt.Println(path + ":time")
	case t.Kind() == reflect.Pointer:
		describe(path, t.Elem())
	case t.Kind() == reflect.Slice:
		describe(path+"[]", t.Elem())
	case t.Kind() == reflect.Map:
		describe(path+"{}", t.Elem())
	case t.Kind() == reflect.Struct:
		for field := range t.Fields() {
			name, options, _ := strings.Cut(field.Tag.Get("json"), ",")
			switch {
			case !field.IsExported() || name == "-":
			case field.Anonymous && name == "":
				describe(path, field.Type)
			default:
				below := path + "." + cmp.Or(name, field.Name)
				describe(below, field.Type)
				if options == "" {
					fmt.Println(below + ":always-present")
				}
			}
		}
	default:
		fmt.Println(path + ":" + strings.TrimRight(t.Kind().String(), "0123456789"))
	}
}
