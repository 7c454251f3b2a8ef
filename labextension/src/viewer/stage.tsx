import React, { KeyboardEvent, MutableRefObject, useLayoutEffect, useRef } from 'react';

import { useSize } from '../hooks';
import { Grid } from './grid';
import { HeatMap } from './heatmap';
import { Cell } from './plane';
import { Plot } from './plot';
import { Scene, Surface, SurfaceEvents } from './surface';

const SURFACES = { grid: Grid, heatmap: HeatMap, image: HeatMap, line: Plot };

interface StageProps {
  scene: Scene;
  events: SurfaceEvents;
  cursor: Cell | null;
  surface: MutableRefObject<Surface | null>;
  themeChanges: number;
  onKeyDown: (event: KeyboardEvent) => void;
}

/** Holds the grid or the picture, which draw themselves outside React. */
export function Stage(props: StageProps) {
  const { scene, surface, themeChanges, onKeyDown } = props;
  const host = useRef<HTMLDivElement>(null);
  const latest = useRef(props);
  latest.current = props;
  const { width, height } = useSize(host);

  useLayoutEffect(() => {
    const node = host.current!;
    const { scene, cursor } = latest.current;
    const { mode } = scene.plane;
    const events: SurfaceEvents = {
      onRegion: region => latest.current.events.onRegion(region),
      onHover: cell => latest.current.events.onHover(cell),
      onCursor: cell => latest.current.events.onCursor(cell),
    };
    const made: Surface = new SURFACES[mode](node, scene, events, cursor);
    surface.current = made;
    made.show(scene);
    made.resize(node.clientWidth, node.clientHeight);
    if (cursor && mode === 'grid') {
      made.reveal(cursor);
    }
    if (document.activeElement === node.closest('.av-viewer')) {
      made.focus();
    }
    return () => made.dispose();
  }, [surface]);
  useLayoutEffect(() => surface.current!.show(scene), [surface, scene, themeChanges]);
  useLayoutEffect(
    () => void (width && surface.current!.resize(width, height)),
    [surface, width, height],
  );

  return <div ref={host} className="av-surface" onKeyDown={onKeyDown} />;
}
