package checks

import (
	"slices"
	"strings"
	"testing"
)

func TestExpectations(t *testing.T) {
	for keys, answers := range map[string][2]string{
		`contains = "tokyo"`:    {"It is Tokyo.", "<think>Tokyo?</think>Kyoto"},
		`contains = ["a", "b"]`: {"b a", "a"},
		`matches = '^\d+$'`:     {" 42\n", "42."},
		`json = true`:           {"```json\n{\"a\": 1}\n```", `{"a": 1`},
		``:                      {"As before ", "as before"},
	} {
		checks, err := Parse("[[check]]\nprompt = 'x'\n" + keys)
		if err != nil {
			t.Fatal(err)
		}
		if good, bad := checks[0].Failure(answers[0], "As before"), checks[0].Failure(answers[1], "As before"); good != "" || bad == "" {
			t.Errorf("with %s, the failures are %q and %q", keys, good, bad)
		}
	}
}

func TestMistakesAreNamed(t *testing.T) {
	for keys, want := range map[string]string{"contain = 'a'": "line 3", "contains = 4": "in quotes", `matches = "\b4"`: "single quotes", "matches = '('": "check 1", "[[check]]": "check 2"} {
		if _, err := Parse("[[check]]\nprompt = 'x'\n" + keys); err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("%s gives %v", keys, err)
		}
	}
}

func TestOnlyALoopRepeats(t *testing.T) {
	loop := slices.Repeat([]int32{1, 2, 3, 4, 5}, 3)
	if !Repeats(append([]int32{9}, loop...)) || Repeats(loop[1:]) || Repeats(append(loop, 9)) || Repeats([]int32{0, 0, 0, 0}) {
		t.Error("a loop is missed, or seen where there is none")
	}
}

func FuzzParse(f *testing.F) {
	f.Add(builtin)
	f.Fuzz(func(t *testing.T, text string) {
		checks, _ := Parse(text)
		for _, c := range checks {
			if failure := c.Failure(text, text); failure != "" && !c.HasExpectation() {
				t.Errorf("the original's own answer %s", failure)
			}
		}
	})
}
