"""Joins the kept audio of a finished episode into one WAV file."""

from collections.abc import Sequence

from voiceenv.dataset.audio import SAMPLE_BYTES, SAMPLE_RATE, AudioFolder, AudioKey, wav_file
from voiceenv.errors import DatasetError, RequestError
from voiceenv.v1 import env_pb2 as pb

_PAUSE = bytes(SAMPLE_BYTES * SAMPLE_RATE // 4)  # A quarter of a second between the segments of a call.


def episode_audio(folder: AudioFolder, keys: Sequence[AudioKey] | None) -> pb.GetAudioResponse:
    """`keys` is what a game's `audio_keys` gave, which is None while the episode goes on."""
    if keys is None:
        raise RequestError("the audio is given only once the episode is over; give a verdict first", field="episode")
    response, size = pb.GetAudioResponse(), 0
    parts: list[bytes] = []
    for key in keys:
        samples = folder.read(key)
        if samples is None:
            raise DatasetError("the dataset keeps no audio of this episode; build it with --keep-audio")
        response.starts.append(size / (SAMPLE_BYTES * SAMPLE_RATE))
        parts += [samples, _PAUSE]
        size += len(samples) + len(_PAUSE)
    response.wav = wav_file(parts[:-1])
    return response
