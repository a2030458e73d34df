package doctor

import (
	"os"
	"regexp"
	"slices"
	"strings"
	"sync"
)

// Nothing asks the system for a name, an address or a serial number. What is left to identify a person or an app is the
// folders of libraries, in the diagnosis and in drivers' messages.

const hiddenFolder = "…"

var (
	// systemFolder matches the folders that the maker of a system fills.
	systemFolder = lazyRegexp(`^(/(vendor|system|system_ext|product|odm|apex|usr|lib|lib32|lib64|etc|dev|sys|System)/|(?i:[a-z]:\\windows\\))`)
	// folderOfPath matches a path without spaces up to its last separator, and the character before it. The path is absolute,
	// or starts in a folder that has been hidden.
	folderOfPath = lazyRegexp(`(^|[\s"'(\[=:,])((?:[A-Za-z]:\\|…|/)[^\s"'()\[\]:,]*[/\\])`)
	folderOfFile = lazyRegexp(`^.+[/\\]`)
)

// lazyRegexp compiles a pattern on first use, and not at the start of every program that links this package.
func lazyRegexp(pattern string) func() *regexp.Regexp {
	return sync.OnceValue(func() *regexp.Regexp { return regexp.MustCompile(pattern) })
}

// anonymise hides every folder that is not the system's, and keeps the names of files.
func (r *Report) anonymise() {
	texts := []*string{&r.Summary, &r.Remedy}
	var paths, folders []string
	for i := range r.Candidates {
		c := &r.Candidates[i]
		paths = slices.Concat(paths, []string{c.Name, c.Path, c.Origin}, c.Missing)
		if info, err := os.Stat(c.Name); err == nil && info.IsDir() {
			folders = append(folders, c.Name)
		}
		texts = append(texts, &c.Name, &c.Origin, &c.Path, &c.Detail, &c.Remedy)
		c.Missing = slices.Clone(c.Missing) // the search keeps its own
		for j := range c.Missing {
			texts = append(texts, &c.Missing[j])
		}
	}
	for i := range r.Devices {
		texts = append(texts, &r.Devices[i].Library, &r.Devices[i].Error)
	}
	if r.App != nil {
		texts = append(texts, &r.App.Explanation)
	}
	for i := range r.Examined {
		e := &r.Examined[i]
		texts = append(texts, &e.Error)
		for j := range e.Results {
			texts = append(texts, &e.Results[j].Error)
		}
	}

	known := replacerOfFolders(paths, folders)
	for _, text := range texts {
		*text = hideFolders(known.Replace(*text))
	}
}

// replacerOfFolders hides some folders, those of some paths, and the home folder. Unlike a pattern, it copes with spaces.
func replacerOfFolders(paths, folders []string) *strings.Replacer {
	if home, err := os.UserHomeDir(); err == nil {
		folders = append(folders, home)
	}
	for _, path := range paths {
		folders = append(folders, folderOfFile().FindString(path))
	}
	slices.SortFunc(folders, func(a, b string) int { return len(b) - len(a) })

	var pairs []string
	for _, folder := range folders {
		if trimmed := strings.TrimRight(folder, `/\`); len(trimmed) > len("C:") && !systemFolder().MatchString(folder+"/") {
			pairs = append(pairs, trimmed, hiddenFolder)
		}
	}
	return strings.NewReplacer(pairs...)
}

func hideFolders(text string) string {
	return folderOfPath().ReplaceAllStringFunc(text, func(match string) string {
		parts := folderOfPath().FindStringSubmatch(match)
		before, folder := parts[1], parts[2]
		if systemFolder().MatchString(folder) || strings.HasPrefix(folder, "//") { // the latter is the rest of a URL
			return match
		}
		return before + hiddenFolder + folder[len(folder)-1:]
	})
}
