// A blocking script, so that the stored theme is applied before the first paint.
function applyTheme(mode) {
  document.documentElement.dataset.theme = mode ?? "system";
}

applyTheme(localStorage.getItem("shop:theme"));
document.addEventListener("theme:set", ({ detail }) => {
  applyTheme(detail.mode);
  localStorage.setItem("shop:theme", detail.mode);
});
