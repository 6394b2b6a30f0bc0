// Turns a mouse, fingers and keys into calls of a chart's methods.
//
// A chart has `describe(x, y)` and any of `tap(x, y)`, `pan(dx, dy, x)`, `zoom(factor, x, y)`,
// `reset()` and `press(event)`. The wheel and a finger's upward swipe are left to scroll the page.

const LEAST_DRAG = 4; // in pixels; a shorter one is a tap
const ARROWS = { ArrowLeft: -1, ArrowRight: 1 };

/** The factor by which a key zooms, if it does. Ctrl with + or − is the browser's own zoom. */
function zoomOfKey(event) {
  if (event.ctrlKey || event.metaKey || event.altKey) return undefined;
  return { "+": 1 / 2, "=": 1 / 2, "-": 2, "−": 2 }[event.key];
}

function listenForGestures(canvas, chart) {
  const pointers = new Map();
  let before = null;
  let hasMoved = false;

  const spot = (event) => {
    const { left, top } = canvas.getBoundingClientRect();
    return [event.clientX - left, event.clientY - top];
  };
  /** The middle of the pointers that are down, and how far apart they are. */
  const grip = () => {
    const [[x1, y1], [x2, y2] = [x1, y1]] = pointers.values();
    return { x: (x1 + x2) / 2, y: (y1 + y2) / 2, apart: Math.hypot(x2 - x1, y2 - y1) };
  };
  const point = (event) => showTooltip(event, chart.describe(...spot(event)));
  const release = (event) => {
    pointers.delete(event.pointerId);
    if (pointers.size) before = grip();
  };

  canvas.onpointerdown = (event) => {
    if (event.button) return;
    pointers.set(event.pointerId, spot(event));
    canvas.setPointerCapture(event.pointerId);
    hasMoved = pointers.size > 1;
    before = grip();
  };
  canvas.onpointermove = (event) => {
    if (!pointers.has(event.pointerId)) return point(event);
    pointers.set(event.pointerId, spot(event));
    const now = grip();
    const dx = now.x - before.x;
    const dy = now.y - before.y;
    const isSwipe = event.pointerType === "touch" && Math.abs(dy) > Math.abs(dx);
    hasMoved ||= Math.hypot(dx, dy) >= LEAST_DRAG && !isSwipe;
    if (!hasMoved) return;
    showTooltip(event);
    if (now.apart && before.apart) chart.zoom?.(before.apart / now.apart, before.x, before.y);
    chart.pan?.(dx, dy, pointers.size === 1 ? now.x : null);
    before = now;
  };
  canvas.onpointerup = (event) => {
    if (pointers.has(event.pointerId) && !hasMoved) {
      chart.tap?.(...spot(event));
      point(event);
    }
    release(event);
  };
  canvas.onpointercancel = release;
  canvas.onpointerleave = (event) => event.pointerType === "touch" || showTooltip(event);
  canvas.onblur = () => readOut([]);
  canvas.ondblclick = () => chart.reset?.();
  canvas.onkeydown = (event) => {
    const isPlain = !(event.ctrlKey || event.metaKey || event.altKey);
    if (isPlain && chart.press?.(event)) event.preventDefault();
  };
  if (!chart.zoom) return canvas.style.setProperty("touch-action", "auto");

  // Two fingers are the chart's, whichever way they move.
  const keepPinch = (event) => event.touches.length > 1 && event.preventDefault();
  canvas.addEventListener("touchmove", keepPinch, { passive: false });
  canvas.onwheel = (event) => {
    if (!event.ctrlKey && !event.metaKey) return; // a touchpad's pinch comes with Ctrl
    event.preventDefault();
    const pixels = event.deltaY * (event.deltaMode ? 30 : 1);
    chart.zoom(Math.exp(clamp(pixels, -50, 50) / 100), ...spot(event));
    point(event);
  };
}
