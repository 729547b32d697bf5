// Reads the value and limits of a field, a slider or a spin button.

// jQuery UI's slider has no ARIA attributes.
export const isJquerySlider = (element) => element.classList.contains("ui-slider-handle");

function getJquerySliderState(handle) {
  const track = handle.parentElement;
  const slider = handle.ownerDocument.defaultView.jQuery?.data(track, "ui-slider");
  if (!slider) return {};
  const { min, max, values } = slider.options;
  const value = values?.length ? slider.values([...track.querySelectorAll(".ui-slider-handle")].indexOf(handle)) : slider.value();
  return { value: `${value}`, min: `${min}`, max: `${max}` };
}

// Return {value, text, min, max}, each a string if it is known.
export function getSliderState(element) {
  if (isJquerySlider(element) && !element.ariaValueNow) return getJquerySliderState(element);
  const isRange = element.type === "range" || element.role === "slider";
  const value = element.matches("input, textarea") ? element.value : element.ariaValueNow;
  return {
    value,
    text: element.ariaValueText === value ? null : element.ariaValueText,
    min: element.min || element.ariaValueMin || (isRange ? "0" : null),
    max: element.max || element.ariaValueMax || (isRange ? "100" : null),
  };
}
