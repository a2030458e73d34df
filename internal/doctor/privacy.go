package doctor

import (
	"os"
	"regexp"
	"slices"
	"strings"
)

// Nothing asks the system for a name, an address or a serial number. What is left to identify a person or an app is the
// folders of libraries, in the diagnosis and in drivers' messages.

const hiddenFolder = "…"

var (
	// systemFolder matches the folders that the maker of a system fills.
	systemFolder = regexp.MustCompile(`^(/(vendor|system|system_ext|product|odm|apex|usr|lib|lib32|lib64|etc|dev|sys|System)/|(?i:[a-z]:\\windows\\))`)
	// folderOfPath matches an absolute path without spaces up to its last separator, and the character before it.
	folderOfPath = regexp.MustCompile(`(^|[\s"'(\[=:,])((?:[A-Za-z]:\\|/)[^\s"'()\[\]:,]*[/\\])`)
	folderOfFile = regexp.MustCompile(`^.+[/\\]`)
)

// anonymise hides every folder that is not the system's, and keeps the names of files.
func (r *Report) anonymise() {
	texts := []*string{&r.Summary, &r.Remedy}
	var paths []string
	for i := range r.Candidates {
		c := &r.Candidates[i]
		paths = append(paths, c.Name, c.Path, c.Origin)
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

	known := replacerOfFolders(paths)
	for _, text := range texts {
		*text = hideFolders(known.Replace(*text))
	}
}

// replacerOfFolders hides the home folder and those of some paths, which may hold spaces.
func replacerOfFolders(paths []string) *strings.Replacer {
	if home, err := os.UserHomeDir(); err == nil {
		paths = append(paths, home+string(os.PathSeparator))
	}
	slices.SortFunc(paths, func(a, b string) int { return len(folderOfFile.FindString(b)) - len(folderOfFile.FindString(a)) })

	var pairs []string
	for _, path := range paths {
		if folder := folderOfFile.FindString(path); len(folder) > len("//") && !systemFolder.MatchString(folder) {
			pairs = append(pairs, folder, hiddenFolder+folder[len(folder)-1:])
		}
	}
	return strings.NewReplacer(pairs...)
}

func hideFolders(text string) string {
	return folderOfPath.ReplaceAllStringFunc(text, func(match string) string {
		parts := folderOfPath.FindStringSubmatch(match)
		before, folder := parts[1], parts[2]
		if systemFolder.MatchString(folder) || strings.HasPrefix(folder, "//") { // the latter is the rest of a URL
			return match
		}
		return before + hiddenFolder + folder[len(folder)-1:]
	})
}
