import React, { KeyboardEvent, MutableRefObject, useLayoutEffect, useRef } from 'react';

import { useSize } from '../hooks';
import { ViewerState } from '../stored';
import { Grid } from './grid';
import { HeatMap } from './heatmap';
import { Cell } from './plane';
import { Scene, Surface, SurfaceEvents } from './surface';

interface StageProps {
  mode: ViewerState['mode'];
  scene: Scene;
  events: SurfaceEvents;
  cursor: Cell | null;
  surface: MutableRefObject<Surface | null>;
  themeChanges: number;
  onKeyDown: (event: KeyboardEvent) => void;
}

/** Holds the grid or the heat map, which draw themselves outside React. */
export function Stage(props: StageProps) {
  const { scene, surface, themeChanges, onKeyDown } = props;
  const host = useRef<HTMLDivElement>(null);
  const first = useRef(props);
  const { width, height } = useSize(host);

  useLayoutEffect(() => {
    const node = host.current!;
    const { mode, scene, events, cursor } = first.current;
    const made =
      mode === 'grid' ? new Grid(node, scene, events) : new HeatMap(node, scene, events, cursor);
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
