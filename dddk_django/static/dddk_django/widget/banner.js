// Keeps the banner off the page's header: above a header that scrolls with the page, and below one that does not.
const SCAN_HEIGHT_PX = 200;
const SCAN_STEP_PX = 16;

// Return the lowest wide bar near the top of the viewport that is out of flow or sticky.
function findPositionedHeader() {
  const elements = new Set();
  for (let y = 1; y < Math.min(SCAN_HEIGHT_PX, innerHeight / 2); y += SCAN_STEP_PX) {
    for (let element of document.elementsFromPoint(innerWidth / 2, y)) {
      for (; element; element = element.parentElement) elements.add(element);
    }
  }
  const bars = [...elements].filter((element) => {
    const { width, height } = element.getBoundingClientRect();
    return width > innerWidth / 3 && height < innerHeight / 2 && /fixed|sticky|absolute/.test(getComputedStyle(element).position);
  });
  return bars.sort((first, second) => getBottom(second) - getBottom(first))[0];
}

const getBottom = (element) => element?.getBoundingClientRect().bottom ?? 0;

export function bindBanner(app) {
  if (app.signal.aborted) return;
  const banner = app.getElement("banner");
  const { style } = app.getElement("app");
  let spacingAnimation;

  function updatePosition() {
    const top = banner.offsetHeight && getBottom(findPositionedHeader());
    style.setProperty("--banner-top", `${top}px`);
    style.setProperty("--banner-bottom", `${top + banner.offsetHeight}px`);
  }

  // Move the page's content down by the banner's height.
  function updateSpacing() {
    spacingAnimation?.cancel();
    if (banner.offsetHeight) {
      const header = findPositionedHeader();
      const isSticky = header && getComputedStyle(header).position === "sticky";
      const [element, property] = isSticky ? [header, "marginBottom"] : [document.documentElement, "paddingTop"];
      spacingAnimation = element.animate({ [property]: `${banner.offsetHeight}px` }, { fill: "forwards", composite: "add" });
    }
    updatePosition();
  }

  const observer = new ResizeObserver(updateSpacing);
  observer.observe(banner);
  for (const type of ["scroll", "transitionend"]) document.addEventListener(type, updatePosition, { capture: true, signal: app.signal });
  app.signal.addEventListener("abort", () => {
    observer.disconnect();
    spacingAnimation?.cancel();
  });
}
