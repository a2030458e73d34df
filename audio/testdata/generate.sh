#!/bin/sh
# Makes the files in this folder from synthetic tones. It needs ffmpeg, SoX, LAME, flac and mpg123.
set -eu
cd "$(dirname "$0")"
scratch=$(mktemp -d)
trap 'rm -r "$scratch"' EXIT

# tones RATE CHANNELS SAMPLES writes the signal that tones in fixture_test.go computes to $in.
in=$scratch/in.wav
tones() {
	channels=$(seq "$2" | sed 's|.*|0.5/&*sin(2*PI*440*&*t)|' | paste -sd '|')
	ffmpeg -v error -y -f lavfi -i "aevalsrc=$channels:s=$1" -af "atrim=end_sample=$3" -c:a pcm_s32le "$in"
}
encode() { ffmpeg -v error -y -i "$in" "$@"; }

tones 8000 2 101
encode -c:a pcm_u8 8-bit.wav
encode -c:a pcm_s32le -write_bext 1 32-bit.wav
encode -c:a pcm_f32le -rf64 always float32-rf64.wav
encode -c:a pcm_f64le float64.wav
encode -c:a pcm_alaw a-law.wav
encode -c:a pcm_mulaw mu-law.wav
encode -f wav - | cat >ffmpeg-pipe.wav
sox -D "$in" -b 8 8-bit.flac

tones 8000 3 101
sox "$in" -t s32 - | sox -V1 -D -t s32 -r 8000 -c 3 - -b 24 -t wav - | cat >sox-pipe.wav

tones 24000 6 301
sox -D "$in" -b 24 "$scratch/24.wav"
ffmpeg -v error -f lavfi -i color=s=8x8 -frames 1 "$scratch/cover.png"
flac -sf --no-padding --picture "$scratch/cover.png" "$scratch/24.wav" -o 24-bit.flac

tones 8000 1 1001
encode -sample_fmt s16 -frame_size 256 -metadata_header_padding 0 -f flac - | cat >ffmpeg-pipe.flac
sox -D "$in" -b 16 -t wav - | flac -sf --no-padding -b 256 - -o 16-bit.flac
lame --quiet "$in" 8000-mono.mp3

tones 44100 2 10001
lame --quiet -V 2 --ti "$scratch/cover.png" --tt Tones "$in" 44100-stereo.mp3
tones 48000 1 5001
lame --quiet -b 96 -p "$in" 48000-mono-crc.mp3
tones 22050 2 5001
encode -b:a 80k 22050-stereo.mp3
tones 12000 2 3001
lame --quiet -b 64 "$in" 12000-stereo.mp3

# Bursts of noise make the encoder use short blocks and the bit reservoir.
ffmpeg -v error -y -f lavfi -i 'aevalsrc=(random(0)-0.5)*exp(-200*mod(t\,0.1)):s=11025:d=0.4' "$in"
lame --quiet -b 32 "$in" bursts.mp3
mpg123 -q -w "$scratch/decoded.wav" bursts.mp3
flac -sf --no-padding "$scratch/decoded.wav" -o bursts-by-mpg123.flac
