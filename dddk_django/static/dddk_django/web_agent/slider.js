// The set_slider action, for range inputs and for sliders and spin buttons that a script implements.
import { findAncestor } from "../widget/private-fields.js";
import { ActionError, getCenter, getViewportRect } from "./dom.js";
import { dragPointer, waitForFrame } from "./drag.js";
import { getRole } from "./element-description.js";
import { assertEditable } from "./preconditions.js";
import { predictInlineHandler, predictScript } from "./request-prediction.js";
import { getSliderState } from "./slider-state.js";
import { dispatchChange, dispatchKeyEvent, focusElement, setNativeValue } from "./synthetic-events.js";

const MAX_KEY_PRESS_COUNT = 200;

const getValue = (slider) => parseFloat(getSliderState(slider).value);

// Hold the arrow key until the value is as near to `target` as its step allows. Return false if it is not.
async function stepWithKeys(slider, target, context) {
  const isVertical = slider.ariaOrientation === "vertical" || slider.role === "spinbutton";
  const direction = Math.sign(target - getValue(slider));
  const key = (isVertical ? ["ArrowDown", "ArrowUp"] : ["ArrowLeft", "ArrowRight"])[+(direction > 0)];
  let step = 0;
  const getRemainder = () => (target - getValue(slider)) * direction;
  while (getRemainder() > step / 2 && !(step && getRemainder() / step > MAX_KEY_PRESS_COUNT)) {
    const previousValue = getValue(slider);
    dispatchKeyEvent(slider, "keydown", key);
    await null; // Frameworks render in a microtask, or else in a later frame.
    if (getValue(slider) === previousValue) await waitForFrame(context);
    if (!((step = (getValue(slider) - previousValue) * direction) > 0)) break;
  }
  if (direction) dispatchKeyEvent(slider, "keyup", key);
  return getRemainder() <= step / 2;
}

async function dragThumb(slider, target, context) {
  const { min, max } = getSliderState(slider);
  const thumbRect = getViewportRect(slider);
  const isVertical = slider.ariaOrientation === "vertical";
  const [length, thickness] = isVertical ? ["height", "width"] : ["width", "height"];
  // The role is either on the thumb or on the whole track.
  const isTrack = thumbRect[length] > thumbRect[thickness] * 3;
  const track = isTrack ? slider : findAncestor(slider, (node) => getViewportRect(node)[length] > thumbRect[length] * 3);
  if (!track) return;
  const { left, bottom, width, height } = getViewportRect(track);
  const [[x, y], fraction] = [getCenter(slider), (target - min) / (max - min)];
  const isReversed = getComputedStyle(slider).direction === "rtl";
  const end = isVertical ? [x, bottom - height * fraction] : [left + width * (isReversed ? 1 - fraction : fraction), y];
  await dragPointer(slider, () => end, context);
}

export function planSliderChange(slider, { value: target }) {
  const isNative = slider.matches("input[type=range], input[type=number]");
  assertEditable(slider, isNative || /slider|spinbutton/.test(getRole(slider)), "It is no slider. Drag it instead.");
  const { min, max } = getSliderState(slider);
  if (target < parseFloat(min) || target > parseFloat(max)) throw new ActionError("bad_value", `Its range is ${min ?? ""} to ${max ?? ""}.`);
  if (!isNative && Number.isNaN(getValue(slider))) throw new ActionError("unsuitable", "It does not report its value. Use the arrow keys.");
  return {
    consent: isNative ? predictInlineHandler(slider, "input", "change") : predictScript(slider),
    async run(context) {
      focusElement(slider);
      if (isNative) {
        setNativeValue(slider, target);
        dispatchChange(slider);
      } else if (!(await stepWithKeys(slider, target, context)) && slider.role !== "spinbutton") {
        await dragThumb(slider, target, context);
        await waitForFrame(context);
        await stepWithKeys(slider, target, context);
      }
      return `Its value is ${getValue(slider)}.`;
    },
  };
}
