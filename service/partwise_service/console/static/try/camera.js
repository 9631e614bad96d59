// Frames from the user's camera.

import { h } from "../lib/dom.js";

/** Opens the camera. `frame()` gives a JPEG of what it sees now. Throws with words for the user. */
export async function openCamera() {
  if (!navigator.mediaDevices)
    throw new Error("Browsers allow the camera only on localhost or over HTTPS.");
  const stream = await navigator.mediaDevices
    .getUserMedia({ video: { facingMode: "environment", width: 1280 } })
    .catch((error) => {
      const denied = error.name === "NotAllowedError";
      throw new Error(
        denied
          ? "The camera is blocked for this page. Allow it in the browser's address bar."
          : "No camera could be opened. Connect one, or close the program that is using it.",
      );
    });
  const video = Object.assign(h("video"), { srcObject: stream, muted: true, playsInline: true });
  await video.play();
  return {
    frame() {
      const canvas = new OffscreenCanvas(video.videoWidth, video.videoHeight);
      canvas.getContext("2d").drawImage(video, 0, 0);
      return canvas.convertToBlob({ type: "image/jpeg", quality: 0.9 });
    },
    close: () => stream.getTracks().forEach((track) => track.stop()),
  };
}
