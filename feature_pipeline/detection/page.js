// Connects each recording's player to its timelines and time buttons.
const players = [...document.querySelectorAll("audio")];

for (const section of document.querySelectorAll("section")) {
  const player = section.querySelector("audio");
  if (!player) {
    for (const button of section.querySelectorAll("button")) button.disabled = true;
    continue;
  }
  const timelines = section.querySelectorAll(".timeline");

  const playFrom = (seconds) => {
    player.currentTime = seconds;
    player.play().catch(() => {}); // The "error" listener reports a recording that cannot be played.
  };

  section.addEventListener("click", (event) => {
    const button = event.target.closest("button");
    const timeline = event.target.closest(".timeline");
    if (button) playFrom(Number(button.dataset.start));
    if (timeline) {
      const box = timeline.getBoundingClientRect();
      playFrom(((event.clientX - box.left) / box.width) * timeline.dataset.duration);
    }
  });

  player.addEventListener("timeupdate", () => {
    for (const timeline of timelines) {
      const playhead = timeline.querySelector(".playhead");
      playhead.hidden = false;
      playhead.style.left = `${Math.min(100, (100 * player.currentTime) / timeline.dataset.duration)}%`;
    }
  });

  player.addEventListener("play", () => {
    for (const other of players) if (other !== player) other.pause();
  });

  player.addEventListener("error", () => {
    const message = document.createElement("p");
    message.className = "warning";
    message.textContent = "The recording has moved, or this browser cannot play its format.";
    player.replaceWith(message);
  });
}
