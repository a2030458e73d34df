// Package audio reads WAV, MP3 and FLAC files, resamples them, and computes mel spectrograms on a CPU's vector units.
//
//	clip, err := audio.Read("talk.mp3", audio.Mono(), audio.Rate(16000))
//	features, err := audio.Mel{Rate: 16000, Window: 400, Hop: 160, Bands: 80}.Spectrogram(ctx, clip)
//
// [Read] and [Decode] return a [Clip] of float32 samples. The options [Mono] and [Rate] convert it while it is decoded,
// and [Clip.Convert] does the same later. [Clip.WriteWAV] saves one.
//
// # Formats
//
//   - WAV and RF64: integers of 8 to 32 bits, floats of 32 and 64 bits, A-law and μ-law, with any number of channels.
//   - MP3: from 11,025 to 48,000 Hz, decoded to 16 bits. The encoder's delay and padding are removed if a LAME header
//     states them. Files at 8,000 Hz, with intensity stereo or with a free-format bit rate are refused.
//   - FLAC: up to 32 bits and 8 channels. Its checksums are verified.
//
// # Errors
//
// No input makes the package panic. The error for a truncated file matches [io.ErrUnexpectedEOF]. The error for a format
// that is recognised but not decoded, such as Ogg or M4A, matches [errors.ErrUnsupported] and gives the ffmpeg command
// that converts it.
package audio

// The files:
//
//	clip.go        the Clip
//	read.go        tells formats apart, and decodes a file through a converter
//	errors.go      the errors that all formats share
//	pcm.go         turns the bytes of samples into floats
//	wav.go         reads WAV
//	write.go       writes WAV
//	flac.go        reads FLAC
//	mp3.go         reads MP3, and trims the encoder's delay and padding
//	mp3frame.go    parses the headers of an MP3 frame
//	mp3repack.go   rewrites MP3 frames into a form that the decoder reads correctly
//	tags.go        skips ID3 and APE tags
//	convert.go     the options; mixes and resamples block by block
//	resample.go    resamples a stream
//	polyphase.go   the windowed-sinc filter, as a convolution
//	mel.go         the mel spectrogram
