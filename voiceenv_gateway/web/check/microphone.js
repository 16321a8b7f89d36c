// Records from the microphone as faithfully as the browser can. A noise filter or a low bit rate would leave traces
// like those of a generator.

export const MAX_SECONDS = 600;
const RATE = 48_000;
const LOSSLESS = "audio/webm;codecs=pcm";

const CAUSES = {
  NotAllowedError: "The browser was not allowed to use the microphone. Allow it for this site, and try again.",
  NotFoundError: "There is no microphone. Connect one, or choose a file.",
  NotReadableError: "The microphone cannot be read. Another program may be using it.",
};

export function whyNoMicrophone(error) {
  if (!navigator.mediaDevices) return "A browser offers the microphone only over HTTPS or on localhost. Choose a file.";
  return CAUSES[error.name] ?? `The microphone could not be started: ${error.message}`;
}

/** A recorder's own file has no length in its header, so a player cannot seek in it. */
async function asWav(recorded) {
  const decoded = await new OfflineAudioContext(1, 1, RATE).decodeAudioData(await recorded.arrayBuffer());
  const samples = Int16Array.from(decoded.getChannelData(0), (x) => 32767 * Math.max(-1, Math.min(1, x)));
  const word = (value) => new Uint32Array([value]);
  const halves = (...values) => new Uint16Array(values);
  const format = ["fmt ", word(16), halves(1, 1), word(RATE), word(2 * RATE), halves(2, 16)]; // PCM, mono, 16-bit.
  const parts = ["RIFF", word(36 + samples.byteLength), "WAVE", ...format, "data", word(samples.byteLength), samples];
  return new Blob(parts, { type: "audio/wav" });
}

/**
 * Starts recording, and returns the function that stops it. `onLevel` gets the seconds so far and the peak from 0 to 1.
 * `onEnd` gets the file and its extension, also when the time limit is reached or the microphone is unplugged.
 */
export async function record({ onLevel, onEnd }) {
  const audio = { channelCount: 1, echoCancellation: false, noiseSuppression: false, autoGainControl: false };
  const stream = await navigator.mediaDevices.getUserMedia({ audio });
  const options = MediaRecorder.isTypeSupported(LOSSLESS) ? { mimeType: LOSSLESS } : { audioBitsPerSecond: 256_000 };
  const recorder = new MediaRecorder(stream, options);
  const stop = () => recorder.state !== "inactive" && recorder.stop();
  const chunks = [];
  recorder.ondataavailable = ({ data }) => chunks.push(data);
  recorder.start(1000);

  // Only the level needs an AudioContext. Firefox does not run one on a machine that has no sound output.
  const context = new AudioContext();
  const analyser = context.createMediaStreamSource(stream).connect(new AnalyserNode(context));
  const [latest, started] = [new Float32Array(analyser.fftSize), performance.now()];
  const timer = setInterval(() => {
    const seconds = (performance.now() - started) / 1000;
    analyser.getFloatTimeDomainData(latest);
    onLevel(seconds, Math.max(...latest.map(Math.abs)));
    if (seconds >= MAX_SECONDS) stop();
  }, 100);

  recorder.onstop = async () => {
    clearInterval(timer);
    for (const track of stream.getTracks()) track.stop();
    context.close();
    const recorded = new Blob(chunks, { type: chunks[0]?.type });
    const wav = await asWav(recorded).catch(() => undefined); // The detector reads the recorder's own file too.
    onEnd(wav ?? recorded, wav ? "wav" : (/\/(\w+)/.exec(recorded.type)?.[1] ?? "webm"));
  };
  return stop;
}
