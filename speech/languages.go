package speech

import "strings"

// languageNames are the English names by which Whisper's files may give a language, each after its code.
const languageNames = `
af afrikaans,am amharic,ar arabic,as assamese,az azerbaijani,ba bashkir,be belarusian,bg bulgarian,bn bengali,bo tibetan,br breton,
bs bosnian,ca catalan,cs czech,cy welsh,da danish,de german,el greek,en english,es spanish,et estonian,eu basque,fa persian,fi finnish,
fo faroese,fr french,gl galician,gu gujarati,ha hausa,haw hawaiian,he hebrew,hi hindi,hr croatian,ht haitian creole,hu hungarian,
hy armenian,id indonesian,is icelandic,it italian,ja japanese,jw javanese,ka georgian,kk kazakh,km khmer,kn kannada,ko korean,la latin,
lb luxembourgish,ln lingala,lo lao,lt lithuanian,lv latvian,mg malagasy,mi maori,mk macedonian,ml malayalam,mn mongolian,mr marathi,
ms malay,mt maltese,my myanmar,my burmese,ne nepali,nl dutch,nn nynorsk,no norwegian,oc occitan,pa punjabi,pl polish,ps pashto,
pt portuguese,ro romanian,ru russian,sa sanskrit,sd sindhi,si sinhala,sk slovak,sl slovenian,sn shona,so somali,sq albanian,sr serbian,
su sundanese,sv swedish,sw swahili,ta tamil,te telugu,tg tajik,th thai,tk turkmen,tl tagalog,tr turkish,tt tatar,uk ukrainian,ur urdu,
uz uzbek,vi vietnamese,yi yiddish,yo yoruba,yue cantonese,zh chinese,zh mandarin`

// codeOf takes a language's code, its name or its token.
func codeOf(language string) string {
	language = strings.ToLower(strings.Trim(language, "<|>"))
	for entry := range strings.SplitSeq(languageNames, ",") {
		if code, name, _ := strings.Cut(strings.TrimSpace(entry), " "); name == language {
			return code
		}
	}
	return language
}

func spelling(code string) string { return "<|" + code + "|>" }
